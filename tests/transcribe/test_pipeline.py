"""The transcription pipeline, from signs of speech to segments."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.face.scene import Scene
from avsr.media.source import ArraySource
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word
from avsr.transcribe.checks import report_unread
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.transcript import (
    NO_STREAM,
    OFF_SCREEN,
    OTHER_SPEAKER,
    UNINTELLIGIBLE,
    Transcript,
    only_face,
)
from avsr.transcribe.windows import CONTEXT, LONGEST, windows
from tests.transcribe.conversations import (
    FACES,
    NOBODY,
    TURNS,
    Listener,
    ScriptedWhisper,
    conversation,
    said,
)

pytestmark = pytest.mark.usefixtures("known_speakers")


def run(recognizer, frames, face=None, whole=False):
    pipeline = TranscriptionPipeline(recognizer.spec, "talk", [], recognizer.spec.views, face)
    for stretch in pipeline.run(recognizer, windows(frames), whole):
        kept = Transcript(only_face(stretch.in_order, face))
        yield replace(stretch, segments=list(kept), unread=kept.unread)


@settings(max_examples=25)
@given(st.lists(TURNS, min_size=1, max_size=7), st.sampled_from([Listener, ScriptedWhisper]))
def test_every_word_is_read_once_and_whole_and_the_stretches_make_up_the_file(script, recognizer):
    words, frames = conversation(script)
    stretches = list(run(recognizer(), frames))
    assert said(stretches) == words
    numbers = [scene.frame for each in stretches for scene in each.scenes]
    assert numbers == list(range(len(frames)))
    assert all(before.end == after.start for before, after in pairwise(stretches))
    assert all(0 < len(x.scenes) == len(x.sound) <= LONGEST + CONTEXT for x in stretches)


def test_a_long_recording_is_cut_in_its_pauses():
    _, frames = conversation([(1, 9, 15)] * 36)
    cuts = [window.start for window in windows(frames)][1:]
    assert len(cuts) > 5 and not any(frames[cut].voice for cut in cuts)


def test_text_comes_before_much_more_is_read():
    _, frames = conversation([(1, 6, 30)] * 60)
    source = iter(frames)
    for stretch in run(Listener(), source):
        ahead = len(frames) - source.__length_hint__() - stretch.start
        assert ahead <= Listener.spec.batch_frames + LONGEST + CONTEXT


def test_the_first_window_is_read_alone_and_the_others_in_full_batches():
    spans = []

    class Counting(Listener):
        spec = replace(Listener.spec, batch_frames=120 * 25)

        def transcribe(self, chunks, view, languages):
            spans.append(chunks[-1].end - chunks[0].start)
            return super().transcribe(chunks, view, languages)

    list(run(Counting(), conversation([(1, 6, 30)] * 27)[1]))  # 2 minutes
    assert len(spans) == 2 and spans[0] <= LONGEST + CONTEXT


def test_one_face_is_kept_and_an_absent_one_is_named():
    words, frames = conversation([(1, 3, 20), (2, 4, 0), (NOBODY, 2, 20)])
    assert said(run(ScriptedWhisper(), frames, face=2)) == [x for x in words if x[0] == "2"]
    with pytest.raises(UserError, match=r"talk: has no face 5 \(its faces: 1, 2\)"):
        list(run(Listener(), frames, face=5))


def test_what_whisper_skips_is_heard_again():
    words, frames = conversation([(1, 6, 30), (2, 6, 30), (1, 8, 30)])
    assert said(run(ScriptedWhisper(write=lambda words: words[:7]), frames)) == words


def test_stretches_name_the_commonest_language_of_their_own_recording():
    class Bilingual(Listener):
        def transcribe(self, chunks, view, languages):
            languages.update({"fr": 2} if languages else {"de": 1})
            return super().transcribe(chunks, view, languages)

    recognizer, (_, frames) = Bilingual(), conversation([(1, 6, 30)] * 10)
    for _ in range(2):
        first, *_, last = run(recognizer, frames)
        assert (first.language, last.language) == ("de", "fr")


def test_a_voice_that_is_never_sure_is_babble():
    _, frames = conversation([(NOBODY, 30, 5)], voice=0.8)
    assert [each.turn for each in run(Listener(), frames)] == [None]


@pytest.mark.parametrize(
    ("voice", "moving", "kept"), [(1, 0, True), (0.6, 0.7, False), (0.6, 1, True)]
)
def test_a_doubtful_reading_needs_a_clear_voice_or_lips_that_move_throughout(voice, moving, kept):
    class Doubter(Listener):
        def transcribe(self, chunks, view, languages):
            return [
                [replace(x, uncertain=True) for x in y]
                for y in super().transcribe(chunks, view, languages)
            ]

    [word], frames = conversation([(1, 1, 300)], voice)
    frames = [x._replace(lips=float(x.scene.frame < moving * word[3] + 1)) for x in frames]
    assert said(run(Doubter(), frames)) == [word] * kept


def test_a_doubtful_word_in_a_pause_is_dropped():
    class Guesser(Listener):
        def transcribe(self, chunks, view, languages):
            [[segment]] = super().transcribe(chunks, view, languages)
            words = segment.words
            stray = Word("stray", words[-1].end + 0.3, words[-1].end + 0.4, 0.1)
            return [[Segment.of([*words, stray], view, True)]]

    words, frames = conversation([(1, 4, 300)])
    assert said(run(Guesser(), frames)) == words


def test_a_faint_voice_beside_lips_that_do_not_speak_is_babble():
    _, frames = conversation([(NOBODY, 6, 300)], voice=0.6)
    assert said(run(Listener(), [each._replace(lips=1.0) for each in frames])) == []


def test_a_long_video_is_refused_for_a_word_classifier_before_it_is_read():
    spec = replace(Listener.spec, max_frames=125)
    with pytest.raises(UserError, match="one word a clip"):
        TranscriptionPipeline(spec, "talk", [], ["a"], None).checks.before(
            ArraySource(samples=np.ones(96000))
        )


def test_in_noise_the_faint_end_of_a_sentence_stays_with_its_face():
    words, frames = conversation([(1, 5, 0), (NOBODY, 5, 300)], voice=0.92)
    found = said(run(Listener(), frames))
    assert found[5] == ("1", *words[5][1:]) and found[-1] == words[-1]


def unread(stretches):
    return [
        (each.speaker, round(25 * each.start), round(25 * each.end), each.reason)
        for stretch in stretches
        for each in stretch.unread
    ]


def unsure(confidence):
    return lambda words: [replace(each, confidence=confidence) for each in words]


@settings(max_examples=25)
@given(st.lists(TURNS, min_size=1, max_size=5), st.sampled_from([0.3, 0.6]), st.integers(0, 99))
def test_whisper_reads_every_word_wherever_the_detector_is_unsure(script, faint, seed):
    words, frames = conversation([(1, count + 1, pause) for _, count, pause in script])
    missed = np.random.default_rng(seed).random(len(frames) // 40 + 1).repeat(40) < 0.5
    frames = [x._replace(voice=x.voice * (faint if missed[x.scene.frame] else 1)) for x in frames]
    stretches = list(run(ScriptedWhisper(), frames))
    assert said(stretches) == words and not unread(stretches)


def test_whisper_reads_sound_in_which_the_detector_hears_no_voice():
    words, frames = conversation([(1, 6, 100), (2, 8, 100)], voice=0)
    assert said(run(ScriptedWhisper(), frames)) == words


@pytest.mark.parametrize("options", [{"write": unsure(0.3)}, {"no_speech": 0.8}])
def test_music_gives_no_words_no_turn_and_no_mark(options):
    stretches = list(run(ScriptedWhisper(**options), conversation([(NOBODY, 9, 100)], voice=0)[1]))
    assert not said(stretches) and not unread(stretches) and not any(x.turn for x in stretches)


def test_unsure_words_of_a_likely_voice_are_kept_as_uncertain():
    words, frames = conversation([(1, 6, 300)], voice=0.85)
    stretches = list(run(ScriptedWhisper(write=unsure(0.3), no_speech=0.4), frames))
    assert said(stretches) == words
    assert all(segment.uncertain for each in stretches for segment in each.segments)


def test_whisper_hears_clean_speech_once_and_without_its_pauses():
    recognizer, (words, frames) = ScriptedWhisper(), conversation([(1, 4, 150), (2, 4, 150)])
    list(run(recognizer, frames))
    [length] = recognizer.heard
    assert length <= sum(end - start for *_, start, end in words) + 4 * recognizer.spec.margin


def test_a_repeated_phrase_is_counted_in_parts():
    def miscount(words):
        again = [replace(each, word="Again!") for each in words]
        return again + again[-1:] * (len(words) > 3)

    assert len(said(run(ScriptedWhisper(write=miscount), conversation([(1, 1, 12)] * 8)[1]))) == 8


@pytest.mark.parametrize("kind", ["whisper", "other"])
def test_speech_that_cannot_be_read_is_marked(kind, caplog):
    def write(words):
        return [each for each in words if each.word not in ("4", "5", "6", "7", "11", "12")]

    class Partial(Listener):
        def transcribe(self, chunks, view, languages):
            found = (
                [write(x.words) for x in each]
                for each in super().transcribe(chunks, view, languages)
            )
            return [[Segment.of(words, view, False) for words in each if words] for each in found]

    words, frames = conversation([(1, 10, 100), (2, 2, 100)])
    stretches = list(run(ScriptedWhisper(write=write) if kind == "whisper" else Partial(), frames))
    assert said(stretches) == words[:3] + words[7:10]
    assert unread(stretches) == [
        ("1", pytest.approx(words[3][2], abs=4), pytest.approx(words[6][3], abs=4), UNINTELLIGIBLE),
        ("2", pytest.approx(words[10][2], abs=2), words[11][3], UNINTELLIGIBLE),
    ]
    report_unread("talk", [each for stretch in stretches for each in stretch.unread], None)
    assert "of speech could not be read" in caplog.text


@pytest.mark.parametrize("voice", [1, 0.4])
def test_what_one_face_leaves_out_is_reported(voice, caplog):
    words, frames = conversation([(1, 3, 50), (NOBODY, 4, 50), (2, 3, 50)], voice)
    stretches = list(run(ScriptedWhisper(), frames, face=1))
    report_unread("talk", [each for stretch in stretches for each in stretch.unread], 1)
    assert unread(stretches) == [
        (OFF_SCREEN, words[3][2], words[6][3], OTHER_SPEAKER),
        ("2", words[7][2], words[9][3], OTHER_SPEAKER),
    ]
    assert "that matched no face was left out by --face 1" in caplog.text


def test_speech_without_the_stream_that_the_model_reads_is_marked():
    class LipsOnly(Listener):
        spec = replace(Listener.spec, views=["v"])

    words, frames = conversation([(NOBODY, 5, 300)])
    stretches = run(LipsOnly(), frames)
    assert unread(stretches) == [(OFF_SCREEN, 0, words[-1][3], NO_STREAM)]


def test_a_clip_that_is_read_whole_needs_no_detected_voice():
    words, frames = conversation([(1, 3, 30)], voice=0)
    assert said(run(ScriptedWhisper(write=unsure(0.3)), frames, whole=True)) == words


def test_a_clip_gives_no_words_under_the_name_of_a_face_that_it_lacks():
    _, frames = conversation([(1, 3, 30)])
    with pytest.raises(UserError, match="has no face 5"):
        next(run(ScriptedWhisper(), frames, face=5, whole=True))


def test_a_vocabulary_gives_the_chosen_face_no_words_while_only_another_is_seen():
    class WholeClips(Listener):
        spec = replace(Listener.spec, whole_clips=True)

    words, frames = conversation([(1, 3, 900), (2, 3, 100)])
    for at, frame in enumerate(frames):
        person = 1 if at < 800 else 2
        frames[at] = frame._replace(scene=Scene(at, False, {person: FACES[person]}))
    stretches = list(run(WholeClips(), frames, face=2))
    assert said(stretches) == words[3:]
    assert unread(stretches) == [("1", 0, words[2][3], OTHER_SPEAKER)]
