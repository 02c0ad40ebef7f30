"""Which of a file's streams are read, and which files are no recordings."""

from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from av.stream import Disposition
from PIL import Image

from avsr.errors import UserError
from avsr.media import audio
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.media.video import read_pictures
from tests.media.builders import flat, tone, write_media

RATE = 16_000
TIME = np.arange(3 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
SILENCE = np.zeros(len(TIME))


def voice(pitch, level=0.3):
    """Three syllables a second. The pitch tells the tracks apart."""
    return level * np.sin(2 * np.pi * pitch * TIME) * np.sin(3 * np.pi * TIME) ** 2


def pitch_of(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples), -1)


def write_tracks(path, tracks, titles=(), flags=(Disposition.default,)):
    with av.open(str(path), "w") as file:
        streams = [file.add_stream("aac", RATE, layout="mono") for _ in tracks]
        for stream, title in zip(streams, titles, strict=False):
            stream.metadata["title"] = title
        for stream, flag in zip(streams, flags, strict=False):
            stream.disposition = flag
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
@pytest.mark.parametrize(
    ("first", "number", "pitch"),
    [
        pytest.param(SILENCE, 2, 500, id="silence"),
        pytest.param(NOISE / 32768, 2, 500, id="dither"),
        pytest.param(NOISE / 500, 2, 500, id="hiss"),
        pytest.param(0.005 * np.sin(2 * np.pi * 50 * TIME), 2, 500, id="hum"),
        pytest.param(0.9 * (TIME == 0.5), 2, 500, id="click"),
        pytest.param(voice(200) * (TIME > 2), 1, 200, id="late speech"),
        pytest.param(voice(200, 0.002), 1, 200, id="faint speech"),
    ],
)
def test_the_first_track_with_sound_is_read_and_named(tmp_path, name, first, number, pitch):
    path, warnings = write_tracks(tmp_path / name, [first, voice(500)]), []
    source = FileSource(path)
    assert pitch_of(read_audio(path, warnings)) == pitch
    assert pitch_of(np.concatenate(list(source.sound()))) == pitch
    assert warnings == source.warnings
    [warning] = warnings
    assert f"track {number} was read" in warning and "--audio-track" in warning


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("a.mkv", {"titles": ["Director's Commentary", "English"]}),
        ("a.mp4", {"titles": ["Audio description"]}),
        ("a.mkv", {"titles": ["Audiokommentar"]}),
        ("a.mkv", {"flags": [Disposition.default | Disposition.comment]}),
        ("a.mkv", {"flags": [Disposition.default | Disposition.visual_impaired]}),
        ("a.mkv", {"flags": [Disposition.default, Disposition.original]}),
        ("a.mkv", {"flags": [Disposition(0), Disposition.default]}),
    ],
)
def test_titles_and_flags_mark_the_main_track(tmp_path, name, tags):
    path = write_tracks(tmp_path / name, [voice(200), voice(500)], **tags)
    assert pitch_of(read_audio(path)) == 500


def test_a_track_can_be_chosen(tmp_path):
    path = write_tracks(tmp_path / "a.mkv", [voice(200), voice(500)], ["Stage", "Two\nlines"])
    source = FileSource(path, audio_track=2)
    assert pitch_of(np.concatenate(list(source.sound()))) == 500
    assert pitch_of(read_audio(path, audio_track=2)) == 500
    assert not source.warnings
    for number in (0, 3):
        with pytest.raises(UserError, match=rf"no audio track {number} .*1 'Stage', 2 'Two\\nl"):
            FileSource(path, audio_track=number)


def test_choosing_decodes_no_more_than_it_must(tmp_path, monkeypatch):
    judged = []
    monkeypatch.setattr(audio, "is_audible", lambda block: judged.append(block) or True)
    assert not FileSource(write_tracks(tmp_path / "a.mkv", [voice(200)])).warnings
    assert not judged
    source = FileSource(write_tracks(tmp_path / "b.mkv", [voice(200), SILENCE, SILENCE]))
    list(source.sound()), list(source.sound())
    assert len(judged) == 1


def test_silent_tracks_and_dither_are_no_sound(tmp_path):
    assert read_audio(write_tracks(tmp_path / "a.mkv", [SILENCE, SILENCE])) is None
    dither = np.random.default_rng(0).integers(-1, 2, 44_100, np.int16)
    soundfile.write(tmp_path / "a.wav", dither, 44_100)
    assert read_audio(tmp_path / "a.wav") is None
    assert not any(block.any() for block in FileSource(tmp_path / "a.wav").sound())


@pytest.mark.parametrize("channels", [3, 4, 6, 8, 10, 16])
def test_no_channel_of_a_multitrack_recorder_is_lost(tmp_path, channels):
    for channel in range(channels):
        samples = np.zeros((RATE, channels))
        samples[:, channel] = voice(500)[:RATE]
        soundfile.write(tmp_path / "a.wav", samples, RATE)
        assert pitch_of(read_audio(tmp_path / "a.wav")) == 500


def test_real_files_with_two_tracks(real_data):
    silent, commentary = (
        real_data / f"inputs/first_track_{x}.mkv" for x in ("silent", "commentary")
    )
    assert np.array_equal(read_audio(silent), read_audio(commentary, audio_track=2))
    assert "track 1 was read" in FileSource(commentary).warnings[0]


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_cover_art_without_its_flag_is_not_taken_for_the_video(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as file:
        cover = file.add_stream("mjpeg", 25, width=64, height=48, pix_fmt="yuvj420p")
        video = file.add_stream("libx264", 25, width=64, height=48)
        cover.disposition = Disposition.default
        for stream, frames in ((cover, 1), (video, 10)):
            for _ in range(frames):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(flat(99))))
            file.mux(stream.encode(None))
    assert len(list(read_pictures(tmp_path / name, []))) == 10


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "bmp", "tiff", "gif", "avif"])
def test_a_photograph_is_called_a_picture_whatever_its_name(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    Image.fromarray(flat(99)).save(path)
    for name in (path.name, "upload", "a.mp4"):
        path = path.rename(tmp_path / name)
        with pytest.raises(UserError, match=f"{name}: is a picture"):
            FileSource(path)


@pytest.mark.parametrize(
    ("name", "frames", "seconds"),
    [("a.mp4", 1, 0), ("a.mkv", 1, 0), ("a.mp4", 3, 0), ("a.mp4", 1, 0.04), ("a.wav", 0, 0.1)],
)
def test_a_recording_that_cannot_hold_a_word_is_too_short(tmp_path, name, frames, seconds):
    sounds = [(0, tone(seconds))] if seconds else []
    path = write_media(tmp_path / name, [flat(99)] * frames, None, sounds, "libx264")
    with pytest.raises(UserError, match="too short"):
        FileSource(path)


def test_short_videos_animations_and_sound_under_one_picture_are_read(tmp_path):
    images = [Image.fromarray(flat(20 * level)) for level in range(10)]
    images[0].save(tmp_path / "a.gif", save_all=True, append_images=images[1:], duration=40)
    five = write_media(tmp_path / "a.mp4", [flat(99)] * 5, codec="libx264")
    podcast = write_media(tmp_path / "a.mkv", [flat(99)], sounds=[(0, tone(1))])
    seconds = [FileSource(path).seconds for path in (tmp_path / "a.gif", five, podcast)]
    assert seconds == pytest.approx([0.4, 0.2, 1])
