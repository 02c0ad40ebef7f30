import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import avsr as package
from avsr.face.spec import CropSpec
from avsr.media.audio import read_audio
from avsr.recognizers.loading import find_recognizer
from avsr.text.normalise import normalise_words
from avsr.transcribe.transcriber import Transcriber
from tests.face.drawing import scene
from tests.media.builders import write_media

STARTS = [0.55, 0.88, 0.99, 1.19, 1.40, 1.75]  # of "place red by j six please"


@pytest.fixture(scope="module")
def tiny():
    return package.load("openai/whisper-tiny", language="en")


def test_a_job_for_the_lips_says_how_to_get_a_model_and_fetches_none(tmp_path):
    silent = write_media(tmp_path / "a.mkv", [scene()] * 10)
    default = Transcriber(replace(find_recognizer(), load=lambda: pytest.fail("it was loaded")))
    for streams in (None, "v"):
        with pytest.raises(package.UserError, match=r"--model auto-avsr$"):
            default.transcribe(silent, streams)


def test_decoding_can_start_before_torch_is_imported():
    program = (
        "import sys, avsr.transcribe.output, avsr.recognizers.loading as x; x.find_recognizer()"
    )
    program += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_settings_that_whisper_lacks_are_refused():
    with pytest.raises(package.UserError, match="--max-tokens: openai/whisper-small has no such"):
        package.load(max_tokens=3)


@pytest.mark.slow
def test_whisper_gives_the_words_and_the_faces_the_speaker(tiny, real_data):
    path = real_data / "awkward/two_faces.mp4"
    [stretch] = tiny.stretches(path, crop=CropSpec())
    [segment] = stretch.segments
    assert (segment.speaker, segment.streams) == ("2", "a") and segment.text[0].isupper()
    assert [x.word for x in normalise_words(segment.words)][-3:] == ["j", "six", "please"]
    starts = [segment.words[0].start, segment.words[-1].start]
    assert starts == pytest.approx([STARTS[0], STARTS[-1]], abs=0.1)
    assert stretch.scenes[30].faces[2].mouth.shape == (96, 96)
    other = tiny.transcribe(path, face=1)
    assert other == [] and [(x.speaker, x.reason) for x in other.unread] == [("2", "other speaker")]


@pytest.mark.slow
def test_noise_gives_no_words_and_speech_in_it_keeps_its_time(tiny, real_data):
    noises = [read_audio(path) for path in sorted((real_data / "noise").iterdir())]
    speech = read_audio(real_data / "awkward/source.mpg")
    [segment] = tiny.transcribe(samples=np.concatenate([*noises, speech]))
    assert segment.speaker == "off-screen"
    assert segment.start == pytest.approx(sum(map(len, noises)) / 16000 + STARTS[0], abs=0.15)


@pytest.mark.slow
def test_every_sentence_of_a_high_voice_is_read(tiny, real_data):
    transcript = tiny.transcribe(real_data / "inputs/high_voice.flac")
    assert len(transcript) == 4 and not transcript.unread
    for segment, word in zip(transcript, ["morning", "ticket", "kitchen", "island"], strict=True):
        assert word in segment.text


@pytest.mark.slow
def test_a_phrase_that_is_said_eight_times_is_written_eight_times(real_data):
    base = package.load("openai/whisper-base")
    text = " ".join(each.text for each in base.transcribe(real_data / "inputs/eight_times.flac"))
    assert text.lower().count("keep going") == 8


@pytest.mark.slow
@pytest.mark.parametrize("rival", ["babble", "one talker"])
def test_speech_under_other_voices_is_read_or_marked(tiny, real_data, rival):
    clips = [read_audio(path) for path in sorted((real_data / "wild/clips").glob("*.mp4"))[:12]]
    clips = [each / each.std() for each in clips]
    speech, others = np.concatenate(clips[:4]), clips[4:] if rival == "babble" else clips[4:5]
    noise = sum(np.resize(each, len(speech)) for each in others)
    transcript = tiny.transcribe(samples=0.03 * (speech + noise / noise.std()))
    covered = sum(each.end - each.start for each in transcript.speech)
    assert sum(len(each.words) for each in transcript) >= 15
    assert covered > 0.75 * len(speech) / 16000
