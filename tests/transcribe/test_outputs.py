"""What avsr transcribe prints and writes, given what the model has read."""

import json
import sys

import pysubs2
import pytest

from avsr.errors import UserError
from avsr.recognizers.loading import find_recognizer
from avsr.transcribe.transcriber import Transcriber
from avsr.transcribe.transcript import UNINTELLIGIBLE, Unread
from tests.media.builders import flat, tone, write_media
from tests.transcribe.stretches import segment, stretch

MUMBLE = Unread("1", 2, 3, UNINTELLIGIBLE)
OPENING = stretch(segment("Welcome.", streams="v"), MUMBLE, faces=[1], seconds=4)
ANSWER = stretch(segment("Thanks.", 4, speaker="2", streams="v"), faces=[2], start=4, seconds=6)
NAMED = ["Speaker 1: Welcome.", "Speaker 1: [unintelligible]", "Speaker 2: Thanks."]


@pytest.fixture
def video(tmp_path):
    return write_media(tmp_path / "talk.mkv", [flat(0)] * 5, sounds=[(0, tone(6))])


@pytest.fixture
def reads(monkeypatch):
    """Sets the stretches that any model gives. A function among them is called in its turn."""

    def script(*steps):
        def stretches(*_, **__):
            for step in steps:
                if callable(step):
                    step()
                else:
                    yield step

        monkeypatch.setattr(Transcriber, "prepare", lambda _: None)
        monkeypatch.setattr(Transcriber, "_stretches", stretches)

    return script


def test_an_interview_that_opens_on_one_face_names_every_turn(avsr, reads, video, tmp_path):
    reads(OPENING, ANSWER)
    assert avsr("transcribe", video).out.splitlines() == NAMED
    for kind in ("srt", "vtt", "ass"):
        out = tmp_path / f"talk.{kind}"
        assert avsr("transcribe", video, "--out", out).status == 0
        assert avsr("transcribe", video, "--format", kind).out == out.read_text()
        subtitles = pysubs2.load(out)
        assert subtitles.format == kind
        assert [x.plaintext for x in subtitles] == [NAMED[0], "[unintelligible]", NAMED[2]]
    assert not list(tmp_path.glob("*partial*"))


def test_one_person_stays_unnamed(avsr, reads, video):
    reads(OPENING)
    assert avsr("transcribe", video).out == "Welcome.\n[unintelligible]\n"


def test_a_terminal_gets_the_text_at_once_and_again_with_names(avsr, reads, video, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    reads(OPENING, lambda: print("reading on"), ANSWER)
    result = avsr("transcribe", video)
    assert result.out.splitlines() == [
        "Welcome.",
        "[unintelligible]",
        "reading on",
        NAMED[2],
        *NAMED,
    ]
    assert "again, with names" in result.err


def test_a_pipe_waits_for_a_second_person_during_the_first_minute_only(
    avsr, reads, video, monkeypatch
):
    monkeypatch.setattr(sys.stdout, "seekable", lambda: False)
    reads(OPENING, ANSWER)
    assert avsr("transcribe", video).out.splitlines() == NAMED
    answer = stretch(
        segment("Thanks.", 70, speaker="2", streams="v"), faces=[2], start=65, seconds=72
    )
    reads(OPENING, stretch(faces=[1], start=4, seconds=65), lambda: print("reading on"), answer)
    result = avsr("transcribe", video)
    assert result.out.splitlines() == ["Welcome.", "[unintelligible]", "reading on", NAMED[2]]
    assert "named from here on" in result.err


def test_the_partial_file_is_valid_while_the_run_goes_on(avsr, reads, video, tmp_path):
    seen = []
    reads(OPENING, lambda: seen.append((tmp_path / "talk.partial.json").read_text()), ANSWER)
    avsr("transcribe", video, "--out", tmp_path / "talk.json")
    partial, whole = json.loads(seen[0]), json.loads((tmp_path / "talk.json").read_text())
    assert (len(partial["segments"]), len(whole["segments"])) == (1, 2)
    assert partial["unread"] == whole["unread"] == [vars(MUMBLE)]


def test_python_gets_the_unread_speech_and_chooses_the_track(reads, video):
    reads(OPENING, ANSWER)
    result = Transcriber(find_recognizer()).transcribe(video, audio_track=1)
    assert result == OPENING.segments + ANSWER.segments and result.unread == [MUMBLE]
    with pytest.raises(UserError, match="has no audio track 2"):
        Transcriber(find_recognizer()).transcribe(video, audio_track=2)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("talk.docx", [], "cannot write .docx files"),
        ("talk.sub", [], "cannot write .sub files"),
        ("talk.ASS", ["--format", "txt"], "contradicts --format txt"),
        ("talk.srt", ["--audio-track", "2"], "has no audio track 2"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(avsr, reads, video, name, options, cause):
    reads(OPENING)
    result = avsr("transcribe", video, "--out", video.with_name(name), *options)
    assert (result.status, result.err.count("\n")) == (2, 1) and cause in result.err
    assert list(video.parent.iterdir()) == [video]


@pytest.mark.parametrize(("taken", "other"), [("a.srt", "a.mp4"), ("a.mp4", "a.srt")])
def test_a_file_that_appears_during_the_run_is_kept(avsr, reads, video, tmp_path, taken, other):
    mine = tmp_path / taken
    reads(OPENING, lambda: mine.write_text("mine"))
    result = avsr("transcribe", video, "--out", tmp_path / "a.srt", "--preview", tmp_path / "a.mp4")
    partial = mine.with_stem("a.partial")
    assert result.status == 2 and f"the result is in {partial}" in result.err
    assert mine.read_text() == "mine"
    assert partial.stat().st_size and (tmp_path / other).stat().st_size


def test_a_run_that_fails_before_any_speech_leaves_no_file(avsr, reads, video, tmp_path):
    def fail():
        raise UserError("has no face")

    reads(stretch(seconds=1), fail)
    result = avsr(
        "transcribe", video, "--out", tmp_path / "a.json", "--preview", tmp_path / "a.mp4"
    )
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert list(tmp_path.iterdir()) == [video]


def test_a_photograph_and_one_frame_are_refused_for_what_they_are(avsr, reads, tmp_path):
    reads()
    photograph = write_media(tmp_path / "a.png", [flat(0)], codec="png", pix_fmt="rgb24")
    assert "a.png: is a picture" in avsr("transcribe", photograph).err
    assert "too short" in avsr("transcribe", write_media(tmp_path / "a.mkv", [flat(0)])).err


def test_the_only_face_is_chosen_by_its_final_number(avsr, reads, video):
    renumbered = stretch(
        segment("Thanks.", 4, speaker="7", streams="v"), faces=[7], start=4, seconds=6
    )
    reads(OPENING, renumbered)
    result = avsr("transcribe", video, "--face", 2)
    assert result.out == "Speaker 2: Thanks.\n" and "left out by --face 2" in result.err
    assert "has no face 7 (its faces: 1, 2)" in avsr("transcribe", video, "--face", 7).err


def test_the_result_has_its_warnings_and_the_files_own_length(reads, tmp_path):
    reads(OPENING)
    path = write_media(tmp_path / "a.wav", sounds=[(0, tone(3.99))])
    result = Transcriber(find_recognizer()).transcribe(path)
    assert result.seconds == pytest.approx(3.99) and "could not be read" in result.warnings[0]
