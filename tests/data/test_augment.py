from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.splicing import Splicer
from avsr.data.augment.timing import (
    change_speaking_rate,
    change_speed,
    excerpt,
    mask_time,
    stutter,
    trim,
    vary_length,
)
from avsr.data.example import Example, WordSpan
from tests.data.clips import CLIP, FRAME, GRAMMAR, WORD, WORDS, make_clips

seeds = st.integers(0, 9999)


def marks(example):
    return example.arrays["video"][:, 0].astype(int)


def assert_in_step(example):
    """Picture, sound and `found` are of the same frames, and the spans cover just their words."""
    np.testing.assert_array_equal(example.arrays["audio"][:, :3], marks(example))
    np.testing.assert_array_equal(example.arrays["found"], marks(example)[:, FRAME] % 3 > 0)
    labelled = [""] * len(example)
    for word, start, end in example.words:
        assert 0 <= start < end <= len(example)
        labelled[start:end] = [word] * (end - start)
    assert labelled == [WORDS[number] for number in marks(example)[:, WORD]]
    assert example.text.split() == [span.word for span in example.words]
    assert GRAMMAR.accepts(example.text)


def setting(seed):
    utterances, examples = make_clips(12, seed)
    splicer = Splicer(utterances, lambda each: examples[each.id])
    return utterances, examples, splicer, np.random.default_rng(seed)


@given(seeds, st.sampled_from([0.5, 1]), st.integers(1, 10), st.floats(0, 0.4))
def test_augmented_clips_stay_in_step_in_the_grammar_and_with_one_speaker(
    seed, chance, margin, stuttering
):
    utterances, examples, splicer, rng = setting(seed)
    for number, utterance in enumerate(utterances[:4]):
        spliced = splicer.splice(examples[utterance.id], chance, rng)
        trimmed = trim(spliced, margin, rng)
        for example in (
            spliced,
            trimmed,
            stutter(trimmed, stuttering, rng),
            examples[utterance.id],
        ):
            assert_in_step(example)
            assert example.id == utterance.id
            assert set(marks(example)[:, CLIP] % 2) == {number % 2}


def test_splicing_makes_new_sentences_with_joins_inside_and_between_words():
    utterances, examples, splicer, rng = setting(0)
    spliced = [splicer.splice(examples["clip0"], 1, rng) for _ in range(100)]
    assert {each.text for each in spliced} - {each.text for each in utterances[::2]}
    joins_inside = {
        bool(frames[at, WORD] == frames[at + 1, WORD] > 0)
        for frames in map(marks, spliced)
        for at in np.flatnonzero(np.diff(frames[:, CLIP]))
    }
    assert joins_inside == {True, False}


@given(seeds)
def test_no_chance_changes_nothing(seed):
    _, examples, splicer, rng = setting(seed)
    result = stutter(splicer.splice(examples["clip0"], 0, rng), 0, rng)
    np.testing.assert_equal(vars(result), vars(examples["clip0"]))


@given(seeds)
def test_a_clip_that_lacks_a_stream_gives_nothing_to_one_that_has_it(seed):
    _, examples, splicer, rng = setting(seed)
    del examples["clip2"].arrays["audio"]
    assert 2 not in marks(splicer.splice(examples["clip0"], 1, rng))[:, CLIP]
    assert set(marks(splicer.splice(examples["clip2"], 1, rng))[:, CLIP]) == {2}


def test_a_clip_without_timings_is_neither_spliced_nor_trimmed():
    _, examples, splicer, rng = setting(0)
    untimed = examples["clip0"] = replace(examples["clip0"], words=())
    assert trim(splicer.splice(examples["clip0"], 1, rng), 1, rng) is untimed


@given(seeds, st.integers(1, 10))
def test_trimming_takes_only_outer_silence_and_leaves_a_margin(seed, margin):
    whole = make_clips(1, seed)[1]["clip0"]
    trimmed = trim(whole, margin, np.random.default_rng(seed))
    assert set(np.diff(marks(trimmed)[:, FRAME])) == {1}
    had, has = ((x.words[0].start, len(x) - x.words[-1].end) for x in (whole, trimmed))
    assert all(min(1, old) <= new <= margin for old, new in zip(had, has, strict=True))


def test_stuttering_drops_and_doubles_frames_at_the_given_rate():
    clip = replace(make_clips(1, 0)[1]["clip0"], arrays={"audio": np.arange(5000)}, words=())
    frames = stutter(clip, 0.1, np.random.default_rng(0)).arrays["audio"]
    assert (np.diff(frames) >= 0).all()
    np.testing.assert_allclose(np.bincount(np.bincount(frames)) / 5000, [0.1, 0.8, 0.1], atol=0.02)


@given(seeds)
def test_a_varied_length_keeps_every_word(seed):
    example = make_clips(1, seed)[1]["clip0"]
    cut = vary_length(example, np.random.default_rng(seed))
    assert_in_step(cut)
    assert [end - start for _, start, end in cut.words] == [b - a for _, a, b in example.words]


@given(st.floats(0.8, 1.2))
def test_a_change_of_speed_moves_picture_and_pitch_alike(factor):
    tone = np.sin(2 * np.pi * 400 * np.arange(32000) / 16000).astype(np.float32)
    example = Example("a", {"video": np.arange(50), "audio": tone.reshape(50, 640)})
    faster = change_speed(example, factor)
    frames, samples = faster.arrays["video"], faster.arrays["audio"].ravel()
    assert len(frames) == round(50 / factor) and len(samples) == 640 * len(frames)
    assert abs(frames - np.arange(len(frames)) * factor).max() <= 1.5
    hertz = abs(np.fft.rfft(samples)).argmax() * 16000 / len(samples)
    assert abs(hertz / 400 - factor) < 0.02


@given(seeds)
def test_a_time_mask_hides_one_short_stretch_of_each_stream(seed):
    example = Example(
        "a", {"video": np.ones(40), "found": np.ones(40, bool), "audio": np.ones((40, 2))}
    )
    masked = mask_time(example, 0.25, np.random.default_rng(seed)).arrays
    for shown in (masked["found"], masked["audio"].any(1)):
        gone = np.flatnonzero(~shown)
        assert len(gone) <= 10 and np.all(np.diff(gone) == 1)
    assert all(array.all() for array in example.arrays.values())


@given(seeds, st.lists(st.integers(1, 25), min_size=1, max_size=8), st.data())
def test_an_excerpt_holds_its_word_and_says_those_mostly_within_it(seed, lengths, data):
    ends = np.cumsum(lengths) + 3
    words = [WordSpan(str(at), end - lengths[at], end) for at, end in enumerate(ends)]
    spoken = np.array([-1] * 3 + [*np.arange(len(lengths)).repeat(lengths)] + [-1] * 3)
    position = data.draw(st.integers(0, len(words) - 1))
    cut = excerpt(Example("", {"video": spoken}, "", words), position, np.random.default_rng(seed))
    seen = cut.arrays["video"]
    assert len(cut) == min(len(spoken), max(20, lengths[position]))
    assert (seen == position).sum() == lengths[position]
    assert cut.text.split() == [str(k) for k, x in enumerate(lengths) if (seen == k).sum() > x / 2]
    for word, start, end in cut.words:
        assert np.flatnonzero(seen == int(word)).tolist() == list(range(start, end))


@given(seeds)
def test_another_speaking_rate_keeps_the_streams_in_step(seed):
    utterances, examples, _, rng = setting(seed)
    clip = examples[utterances[0].id]
    paced = change_speaking_rate(clip, rng)
    assert 0.8 * len(clip) <= len(paced) <= 1.55 * len(clip)
    np.testing.assert_array_equal(paced.arrays["audio"][:, :3], marks(paced))
    for word, start, end in paced.words:
        assert {WORDS[number] for number in marks(paced)[start:end, WORD]} <= {word}
