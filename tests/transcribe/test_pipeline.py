"""From signs of speech to segments, with made-up people whose words are written in their sound."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.face.scene import Scene, TrackedFace
from avsr.media.source import ArraySource
from avsr.recognizers.base import RecognizerSpec, Segment
from avsr.recognizers.loading import find_recognizer
from avsr.recognizers.whisper.long_form import DecodingResult, transcribe_chunks
from avsr.search.word_times import Word, between_pauses, shifted, spaced
from avsr.transcribe import turns
from avsr.transcribe.checks import report_unread
from avsr.transcribe.frames import Frame, _audio_frames
from avsr.transcribe.live import captions
from avsr.transcribe.pipeline import TranscriptionPipeline
from avsr.transcribe.speakers import Turn
from avsr.transcribe.transcript import (
    NO_STREAM,
    OFF_SCREEN,
    OTHER_SPEAKER,
    UNINTELLIGIBLE,
    Transcript,
    only_face,
)
from avsr.transcribe.voice import VoiceDetector
from avsr.transcribe.windows import CONTEXT, LONGEST, windows

FACES = {x: TrackedFace(x, np.zeros((68, 2)), 1, 0, 0, 0, np.zeros(0)) for x in (1, 2)}
NOBODY = 3  # speaks off the screen


def runs(values):
    at = 0
    for value, run in groupby(values):
        start, at = at, at + len(list(run))
        yield value, start, at


def read_sound(sound):
    """A word that the edge cuts is misread."""
    return [
        Word(f"{int(word)}" if end - start == length else "broken", start / 25, end / 25, 1)
        for (word, length), start, end in runs(map(tuple, sound[:, :2]))
        if word and end - start > 6
    ]


class Listener:
    spec = RecognizerSpec("listener", None, ["a"])

    def transcribe(self, chunks, view, languages):
        found = (shifted(read_sound(x.arrays["audio"]), x.start) for x in chunks)
        return [[Segment.of(run, view, False) for run in between_pauses(words)] for words in found]


class ScriptedWhisper:
    """`write` turns the words that were said in a window into those that it writes."""

    spec = find_recognizer()

    def __init__(self, write=list, no_speech=0.0):
        self.write, self.no_speech, self.heard = write, no_speech, []

    def transcribe(self, chunks, view, languages):
        return transcribe_chunks(self.decode, chunks, self.decode)

    def decode(self, examples):
        assert all(len(each) <= 750 for each in examples)
        self.heard += map(len, examples)
        found = [self.write(read_sound(each.arrays["audio"])) for each in examples]
        return [DecodingResult(x, self.no_speech) for x in found]


@pytest.fixture(autouse=True, scope="module")
def known_speakers():
    def find_turns(scenes, samples, spans):
        who, first = samples.reshape(-1, 640)[:, 2].astype(int), scenes[0].frame
        return [
            Turn(start + a, start + b, None if person == NOBODY else int(person), 1)
            for start, end in spans
            for person, a, b in runs(who[start - first : end - first])
            if person
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turns, "find_turns", find_turns)
        yield


def conversation(script, voice=1.0):
    """From each turn's speaker, number of words and following pause."""
    rng, rows, words = np.random.default_rng(0), [], []
    for person, count, pause in script:
        for length in rng.integers(7, 20, count).tolist():
            speaker = OFF_SCREEN if person == NOBODY else str(person)
            words.append((speaker, str(len(words) + 1), len(rows), len(rows) + length))
            rows += [(len(words), length, person)] * length
        rows += [(0, 0, 0)] * pause
    sound = np.pad(np.array(rows, np.float32), [(0, 0), (0, 637)])
    sound[:, 3] = 1e4 * (sound[:, 0] > 0) * (np.arange(len(sound)) % 5 > 0)  # syllables
    return words, [
        Frame(Scene(frame, False, FACES), 0, row, voice * bool(row[0]))
        for frame, row in enumerate(sound)
    ]


def run(recognizer, frames, face=None, whole=False):
    pipeline = TranscriptionPipeline(recognizer.spec, "talk", [], recognizer.spec.views, face)
    for stretch in pipeline.run(recognizer, windows(frames), whole):
        kept = Transcript(only_face(stretch.in_order, face))
        yield replace(stretch, segments=list(kept), unread=kept.unread)


def said(stretches):
    return [
        (segment.speaker, word.word, round(25 * word.start), round(25 * word.end))
        for stretch in stretches
        for segment in stretch.segments
        for word in segment.words
    ]


TURNS = st.tuples(
    st.integers(1, NOBODY), st.sampled_from([1, 3, 6, 20, 90]), st.sampled_from([0, 3, 20, 700])
)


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
    ("seconds", "mute"), [("00", "11"), ("1001", "0000"), ("10", "00"), ("1000001", "0111110")]
)
def test_long_digital_silence_is_left_to_the_lips(seconds, mute):
    voice = np.array(
        [x for _, x in _audio_frames(np.full(16000, 0.1 * int(x), "f") for x in seconds)]
    )
    assert np.array_equal(np.isnan(voice), np.repeat([x == "1" for x in mute], 25))


def test_speech_is_detected_at_any_level_and_wind_is_not(real_data):
    from avsr.media.audio import read_audio

    def chances(path, gain=1.0):
        detector, samples = VoiceDetector(), gain * read_audio(real_data / path)[:32000]
        return np.concatenate([detector(block) for block in samples.reshape(2, 25, 640)])

    for gain in (1, 0.002):
        speech = chances("awkward/source.mpg", gain)  # from frame 14 on
        assert speech[:10].max() < 0.5 < 0.9 < np.median(speech[18:])
    assert chances("noise/wind.ogg").max() < 0.5


@pytest.mark.parametrize(
    "text", ["It's 5, isn't it?", "你|好。|我|用 Python 写", "ที่|ดี", "안녕 하세요", ""]
)
def test_words_are_spaced_as_their_script_is(text):
    words = [Word(each, 0, 0, 1) for each in text.replace("|", " ").split()]
    assert spaced(words) == text.replace("|", "")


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


@settings(max_examples=15)
@given(st.lists(TURNS, min_size=1, max_size=4), st.sampled_from([0, 99]))
def test_live_captions_end_with_every_word_once_and_soon_after_it(script, backlog):
    (words, frames), recognizer = conversation(script), Listener()
    pipeline = TranscriptionPipeline(recognizer.spec, "camera", [], ["a"], None)
    source, final, first_shown = iter(frames), [], {}

    def now():
        return len(frames) - source.__length_hint__()

    for caption in captions(pipeline, recognizer, source, lambda: now() + backlog):
        assert caption.is_final or not backlog
        final += said([caption]) * caption.is_final
        first_shown = {word: now() for _, word, *_ in said([caption])} | first_shown
    assert final == words
    assert backlog or all(first_shown[word] - end <= 25 for _, word, _, end in words)
