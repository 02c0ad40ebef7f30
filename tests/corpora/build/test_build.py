"""The command, on videos of coloured squares whose first pass is scripted."""

import csv
import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import av
import numpy as np
import pytest

from avsr.corpora.build.first_pass import FacePose, TranscribedChunk
from avsr.corpora.build.labeller import Labeller
from avsr.corpora.custom.clip import Faults
from avsr.corpora.custom.folder import read_folder
from avsr.io.cache import fingerprint
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.media.write import write_clip
from avsr.search.word_times import Word
from avsr.transcribe.speakers import Turn
from tests.toy import snapshot

LENGTH = 50  # frames of each chunk, of which 12 to 38 are speech
SENTENCES = ["lay red at f two", "lay red"]  # that pass the default filters
RED, BLUE = (200, 0, 0), (0, 0, 200)


def chunk(at, text, person=1, agreement=0.5, confidence=0.9, cut=None, seen=LENGTH, **head):
    start, texts = at * LENGTH, text.split()
    times = (np.linspace(start + 12, start + 38, len(texts) + 1) / 25).tolist()
    words = [Word(x, times[i], times[i + 1], confidence) for i, x in enumerate(texts)]
    faces = []
    for frame in range(start, start + seen):
        faces += [
            FacePose(frame, 1, 50, 60, 40, 0, 0)._replace(**head),
            FacePose(frame, 2, 90, 60, 40, 0, 0),
        ]
    turn = Turn(start + 12, start + 38, person, agreement)
    return TranscribedChunk(
        start, start + LENGTH, turn, words, "en", [start + cut] if cut else [], faces
    )


SCRIPT = {
    "": chunk(0, "Lay red at F2."),
    "no visible face": chunk(1, "Lay blue.", person=None),
    "a cut inside": chunk(2, "Set blue.", cut=25),
    "--min-face": chunk(3, "Set blue.", size=20),
    "--max-yaw": chunk(4, "Set blue.", yaw=-60),
    "--max-pitch": chunk(5, "Set blue.", pitch=50),
    "--min-agreement": chunk(6, "Set blue.", agreement=0),
    "--min-confidence": chunk(7, "Set green.", confidence=0.3),
    "--min-words": chunk(8, "Red."),
    "face is lost": chunk(9, "Set blue.", seen=25),
    " ": chunk(10, "Lay red.", cut=5),
    "speech that has no words": replace(chunk(11, "Set blue."), unread=((23.6, 24),)),
}


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Two faces side by side. The background and the sound tell the time."""
    frames = np.zeros((len(SCRIPT) * LENGTH, 120, 160, 3), np.uint8)
    frames[:] = (np.arange(len(frames)) % LENGTH * 4)[:, None, None, None]
    frames[:, 40:80, 35:65], frames[:, 40:80, 75:105] = RED, BLUE
    spoken = np.isin(np.arange(len(frames)) % LENGTH, range(12, 38)).repeat(640)
    path = tmp_path_factory.mktemp("talk") / "talk.mp4"
    write_clip(path, frames, 0.3 * np.sin(np.arange(len(spoken)) / 5) * spoken)
    return path


@pytest.fixture
def transcribed(monkeypatch):
    """The first frames of the chunks that were transcribed."""
    starts = []

    def transcribe(self, rest, first):
        for each in SCRIPT.values():
            if each.start >= first:
                starts.append(each.start)
                yield each

    monkeypatch.setattr(Labeller, "_transcribe", transcribe)
    return starts


@pytest.fixture
def build(avsr, talk, tmp_path, transcribed):
    (tmp_path / "in").mkdir()
    shutil.copy(talk, tmp_path / "in")
    common = "corpus", "build", tmp_path / "in", "--out", tmp_path / "out", "--min-face", 30
    return lambda *options: avsr(*common, *options)


def rows(out):
    with (out / "clips.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def texts(out):
    return [row["text"] for row in rows(out)]


def page_data(out, name):
    return json.loads(re.search(rf"const {name} = (\[.*\])", (out / "review.html").read_text())[1])


def test_each_fault_drops_its_clip_and_the_page_says_so(build, tmp_path):
    before = snapshot(tmp_path / "in")
    assert build().status == 0 and snapshot(tmp_path / "in") == before
    kept = [
        (x["text"], x["source"], x["source_start"], x["labelled_by"])
        for x in rows(tmp_path / "out")
    ]
    assert kept == [
        ("lay red at f two", "talk.mp4", "0.00", "openai/whisper-small"),
        ("lay red", "talk.mp4", "20.20", "openai/whisper-small"),  # from the cut on
    ]
    reasons = page_data(tmp_path / "out", "reasons")
    for expected, clip in zip(SCRIPT, page_data(tmp_path / "out", "clips"), strict=True):
        found = [reasons[at][0] for at in clip[1]]
        assert len(found) == bool(expected.strip()) and expected.strip() in "".join(found)


def test_a_clip_shows_the_speaker_alone_in_time_with_the_sound(build, tmp_path):
    build()
    path = tmp_path / "out" / rows(tmp_path / "out")[1]["path"]
    frames = np.array([each.rgb() for each in FileSource(path).pictures()]).astype(int)
    assert frames.shape == (45, 68, 68, 3)
    assert frames[:, 34, 34] == pytest.approx(np.tile(RED, (45, 1)), abs=8)
    assert not (frames[..., 2] - frames[..., 1] > 60).any()
    assert frames[:, 2, 2, 1] == pytest.approx(np.arange(5, 50) * 4, abs=3)
    assert (np.abs(read_audio(path)) > 0.15).argmax() == pytest.approx(7 * 640, abs=100)


def test_a_sentence_may_outlast_the_pictures(build, tmp_path):
    frames = np.zeros((10 * LENGTH + 36, 16, 16, 3), np.uint8)
    write_clip(tmp_path / "in/talk.mp4", frames, np.sin(np.arange(11 * LENGTH * 640)) / 2)
    assert build().status == 0 and len(rows(tmp_path / "out")) == 2


def test_another_limit_adds_clips_without_transcribing_or_cutting_again(
    build, tmp_path, transcribed
):
    build()
    clips = snapshot(tmp_path / "out/clips")
    build("--min-confidence", 0.2)
    build()
    assert texts(tmp_path / "out") == [*SENTENCES, "set green"]
    assert clips.items() < snapshot(tmp_path / "out/clips").items()
    assert len(transcribed) == len(SCRIPT)


def test_a_mistaken_limit_or_a_bad_video_changes_no_clip_or_row(build, tmp_path):
    build()
    table, clips = tmp_path / "out/clips.tsv", snapshot(tmp_path / "out/clips")
    table.write_text(corrected := table.read_text().replace("lay", "play"))
    assert build("--min-face", 999).status == build("--min-face", 999, "--overwrite").status == 2
    (tmp_path / "in/talk.srt").write_text("1\n00:00:01,000 --> soon\nLay\n")
    assert build().status == 2
    assert table.read_text() == corrected and snapshot(tmp_path / "out/clips") == clips


def replace_video(folder, name, seed):
    """Put one video in `folder`, in place of the others. Each seed has a sound of its own."""
    shutil.rmtree(folder)
    folder.mkdir()
    frames = np.zeros((len(SCRIPT) * LENGTH, 16, 16, 3), np.uint8)
    time = np.arange(len(frames) * 640)
    write_clip(folder / name, frames, 0.3 * np.sin(time / (6 + seed)))


def prepared(out):
    """The clips as `avsr prepare custom` reads them."""
    faults = Faults()
    clips = read_folder(out, faults)[1]
    assert not faults
    return clips


def as_version_0_4_left_it(out):
    (out / ".work/listed.jsonl").unlink()
    (out / ".work/table").write_text(fingerprint((out / "clips.tsv").read_bytes()))


@pytest.mark.parametrize("old_version", [False, True])
@pytest.mark.parametrize(
    ("name", "source"),
    [("b.mp4", "b.mp4"), ("talk.mp4", "talk (2).mp4"), ('a\n"b.mp4', 'a\n"b.mp4')],
)
def test_a_second_video_is_added_and_nothing_is_lost(build, tmp_path, old_version, name, source):
    out = tmp_path / "out"
    build()
    if old_version:
        as_version_0_4_left_it(out)
    (out / "clips.tsv").write_text(
        corrected := (out / "clips.tsv").read_text().replace("lay", "la")
    )
    (out / "clips/notes.txt").write_text("mine")
    (out / rows(out)[0]["path"]).with_name("mine.mp4").write_text("mine")
    before = snapshot(out / "clips")
    replace_video(tmp_path / "in", name, 1)
    assert "Added 2 new clips" in build().out
    assert before.items() < snapshot(out / "clips").items()
    assert (out / "clips.tsv").read_text().startswith(corrected)
    assert [(x.text, x.source.split()) for x in prepared(out)] == [
        *((text.replace("lay", "la"), ["talk.mp4"]) for text in SENTENCES),
        *((text, source.split()) for text in SENTENCES),
    ]
    assert sum(not clip[1] for clip in page_data(out, "clips")) == 4


@pytest.mark.parametrize("old_version", [False, True])
def test_a_copy_of_a_video_adds_no_stretch_twice_and_no_deleted_row(build, tmp_path, old_version):
    out, video = tmp_path / "out", tmp_path / "in/talk.mp4"
    build()
    if old_version:
        as_version_0_4_left_it(out)
    heading, first, _ = (out / "clips.tsv").read_text().splitlines()
    (out / "clips.tsv").write_text(f"{heading}\n{first.replace('talk.mp4', 'monday')}")
    assert "Added 0 new clips" in build().out
    frames = np.zeros((len(SCRIPT) * LENGTH, 16, 16, 3), np.uint8)
    write_clip(video.with_name("re-encoded.mp4"), frames, read_audio(video) / 2)
    video.unlink()
    build("--min-confidence", 0.2, "--language", "en")
    assert [(x.text, x.source) for x in prepared(out)] == [
        ("lay red at f two", "monday"),
        ("set green", "monday"),
    ]


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t"), ("cp1252", ",")]
)
def test_rows_are_added_to_a_table_that_a_spreadsheet_saved(build, tmp_path, encoding, delimiter):
    out = tmp_path / "out"
    build()
    edited = [{"notes": "café, ok"} | x | {"speaker": "Zoé"} for x in rows(out)]
    with (out / "clips.tsv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, [*reversed(edited[0])], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(edited)
    build("--min-confidence", 0.2)
    assert [(x.text, x.speaker) for x in prepared(out)] == [
        *((text, "Zoé") for text in SENTENCES),
        ("set green", "unknown"),
    ]
    assert (out / "clips.tsv").read_text("utf-8").count("café, ok") == 2


@pytest.mark.parametrize("old_version", [False, True])
@pytest.mark.parametrize("words_first", [False, True])
def test_words_and_sentences_have_a_table_each(build, tmp_path, words_first, old_version):
    kinds = [("sentences", (), SENTENCES), ("words", ("--words", 2), ["red", "at", "red", "red"])]
    (_, first, first_texts), (name, second, second_texts) = kinds[:: -1 if words_first else 1]
    out = tmp_path / "out"
    build(*first)
    if old_version:
        as_version_0_4_left_it(out)
    assert f"--corpus {out / name}" in build(*second).out
    assert "Added 0" in build(*first).out and "Added 0" in build(*second).out
    assert [x.text for x in prepared(out)] == first_texts
    assert [x.text for x in prepared(out / name)] == second_texts


def test_overwrite_lists_only_the_given_videos_and_keeps_the_old_table(build, tmp_path):
    out = tmp_path / "out"
    build()
    table, clips = (out / "clips.tsv").read_text(), snapshot(out / "clips")
    replace_video(tmp_path / "in", "b.mp4", 1)
    result = build("--overwrite")
    [kept] = out.glob("*.bak")
    assert kept.read_text() == table and kept.name in result.err
    assert [x.source for x in prepared(out)] == ["b.mp4"] * 2
    assert clips.items() < snapshot(out / "clips").items()


def test_the_audio_track_is_named_and_can_be_chosen(build, talk, tmp_path):
    with av.open(str(talk)) as source, av.open(str(tmp_path / "in/talk.mp4"), "w") as copy:
        video, audio = source.streams.video[0], source.streams.audio[0]
        streams = {x.index: copy.add_stream_from_template(x) for x in (video, audio)}
        second = copy.add_stream("aac", 16000, layout="mono")
        for packet in (x for x in source.demux() if x.dts is not None):
            packet.stream = streams[packet.stream.index]
            copy.mux(packet)
        tone = np.sin(np.arange(len(SCRIPT) * LENGTH * 640, dtype=np.float32) / 9) / 2
        frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        copy.mux([*second.encode(frame), *second.encode(None)])
    assert build().err.count("track 1 was read") == 1
    assert "was read" not in build("--audio-track", 2, "--overwrite").err
    sound = read_audio(tmp_path / "out" / rows(tmp_path / "out")[0]["path"])
    assert np.abs(sound[2000:4000]).max() == pytest.approx(0.5, abs=0.1)  # silent in track 1


def test_a_listed_clip_whose_file_is_gone_is_cut_again(build, tmp_path):
    build()
    (tmp_path / "out" / rows(tmp_path / "out")[0]["path"]).unlink()
    build()
    assert [x.text for x in prepared(tmp_path / "out")] == SENTENCES


@pytest.mark.slow
def test_any_series_of_builds_keeps_every_row_and_lists_no_stretch_twice(build, tmp_path):
    rng, table, earlier = np.random.default_rng(0), tmp_path / "out/clips.tsv", ""
    seeds = {}
    for _ in range(8):
        replace_video(tmp_path / "in", rng.choice(["a.mp4", "b.mp4"]), seed := rng.integers(3))
        lax = rng.random() < 0.5
        build("--min-confidence", 0.2 if lax else 0.6)
        seeds[seed] = max(seeds.get(seed, 0), 2 + lax)
        assert table.read_text().startswith(earlier)
        earlier = table.read_text()
        listed = Counter(x["source"] for x in rows(tmp_path / "out"))
        assert list(listed.values()) == list(seeds.values())


def test_an_interrupted_video_goes_on_from_its_last_whole_chunk(build, tmp_path, transcribed):
    build()
    whole = rows(tmp_path / "out")
    [journal] = tmp_path.glob("out/.work/*/first_pass.jsonl")
    journal.write_bytes(b"\n".join(journal.read_bytes().split(b"\n")[:5])[:-20])
    journal.with_suffix(".done").unlink()
    build()
    assert transcribed[len(SCRIPT)] == 3 * LENGTH and rows(tmp_path / "out") == whole


def test_word_clips_have_the_commonest_words_in_their_middle(build, tmp_path):
    build("--words", 2)
    found = rows(tmp_path / "out")
    assert [x["text"] for x in found] == ["red", "at", "red", "red"]
    for row in found:
        assert sum(map(float, row["timings"].split("-"))) / 2 == pytest.approx(0.6, abs=0.03)
        assert len(list(FileSource(tmp_path / "out" / row["path"]).pictures())) == 30


def test_subtitles_give_the_words_where_they_agree_with_what_is_heard(build, tmp_path, monkeypatch):
    class Whisper:
        def with_prompt(self, sentences, language):
            return self

        def align(self, example, text):
            words = [*SCRIPT[""].words, *SCRIPT[" "].words]
            return [replace(x, word=y) for x, y in zip(words, text.split(), strict=True)]

    monkeypatch.setattr(Labeller, "_whisper", lambda _: Whisper())
    (tmp_path / "in/talk.EN.srt").write_text(
        "1\n00:00:00,000 --> 00:00:02,000\nLay red at S2\n\n"
        "2\n00:00:20,000 --> 00:00:22,000\nPosez rouge\n"
    )
    (tmp_path / "in/talk.fr.srt").write_text("")
    assert "the two passes differ" in build("--language", "en").out
    assert [(x["text"], x["labelled_by"]) for x in rows(tmp_path / "out")] == [
        ("lay red at s two", "")
    ]
    assert "1 clips are listed already with other words" in build("--no-subtitles").err
    assert texts(tmp_path / "out") == ["lay red at s two", "lay red"]
    build("--no-subtitles", "--overwrite")
    assert texts(tmp_path / "out") == SENTENCES
    subtitles = tmp_path / "in/talk.EN.srt"
    subtitles.write_text(subtitles.read_text().replace("Lay red", "Lay [inaudible] red"))
    assert "may not be what was said" in build("--language", "en").out


def test_bad_videos_do_not_stop_the_others_and_names_stay_text(build, tmp_path):
    name = "<img src=x onerror=f()> <!--<script> #1 \u03b2.mp4"
    (tmp_path / "in/talk.mp4").rename(tmp_path / "in" / name)
    (tmp_path / "in/<b>.mp4").write_text("no video")
    write_clip(tmp_path / "in/mute.mp4", np.zeros((25, 16, 16, 3), np.uint8), np.zeros(16000))
    result = build()
    assert result.status == 2 and "2 of the videos" in result.err and "no sound" in result.err
    assert [x["source"] for x in rows(tmp_path / "out")] == [name] * 2
    page = (tmp_path / "out/review.html").read_text()
    assert "<img" not in page and "<b>" not in page and page.count("<script") == 1


@pytest.mark.parametrize(
    ("out", "message"),
    [("in/corpus", "only read"), (".", "only read"), ("mine", "did not make")],
)
def test_a_users_folders_are_not_written_in(build, tmp_path, out, message):
    (tmp_path / "mine/clips").mkdir(parents=True)
    before = sorted(tmp_path.rglob("*"))
    result = build("--out", tmp_path / out)
    assert result.status == 2 and message in result.err and sorted(tmp_path.rglob("*")) == before


def test_a_model_that_cannot_be_loaded_stops_the_run_at_once(avsr, talk, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    result = avsr("corpus", "build", talk, "--out", tmp_path / "out", "--model", tmp_path / "model")
    assert result.status == 2 and len(result.err.splitlines()) == 1


@pytest.mark.slow
def test_roll_up_captions_keep_their_clips(avsr, real_data, tmp_path):
    command = "corpus", "build", real_data / "inputs/rolling_srt", "--out", tmp_path / "out"
    command += "--model", "openai/whisper-tiny", "--language", "en", "--max-disagreement", 0.5
    assert avsr(*command).status == 0
    found = texts(tmp_path / "out")
    assert found[:2] == ["bin blue at f two now", "bin red at m three soon"]
    assert len(" ".join(found).split()) == 8 * 6


@pytest.mark.slow
def test_real_video_with_two_faces_by_whisper_by_subtitles_and_by_grammar(
    avsr, real_data, tmp_path
):
    video = shutil.copy(real_data / "awkward/two_faces.mp4", tmp_path)
    out = tmp_path / "out"
    command = "corpus", "build", video, "--out", out, "--model", "openai/whisper-tiny"
    command += "--language", "en", "--min-confidence", 0.3, "--max-disagreement", 0.5
    assert avsr(*command).status == 0
    [row] = rows(out)
    assert row["text"].endswith("j six please") and row["path"].endswith("_2.mp4")
    (tmp_path / "grammar.txt").write_text("a: place lay\nb: red\nc: by\nd: j\ne: six\nf: please")
    assert avsr(*command, "--grammar", tmp_path / "grammar.txt", "--overwrite").status == 0
    assert rows(out)[0]["text"] == "place red by j six please"
    late = "WEBVTT\n\n00:01.500 --> 00:03.300\nPlace red by J6 please.\n"
    (tmp_path / "two_faces.vtt").write_text(late)
    assert avsr(*command, "--words", 9).status == 0
    found = {x["text"]: x for x in rows(out / "words")}
    start = float(found["please"]["source_start"]) + float(found["please"]["timings"].split("-")[0])
    assert start == pytest.approx(1.75, abs=0.15) and not found["please"]["labelled_by"]
