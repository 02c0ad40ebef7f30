from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.batch import IGNORE, collate, collate_streams, frame_labels
from avsr.data.example import Example, WordSpan
from avsr.text.tokenizer import BLANK, TokenConfig, Tokenizer
from tests.data.clips import WORD, WORDS, make_clips

TOKENIZER = Tokenizer.fit(TokenConfig(), WORDS)
losses = st.lists(st.sampled_from([(), ("audio",), ("video", "found")]), min_size=1, max_size=4)


@given(st.integers(0, 999), losses)
def test_each_row_holds_its_clip_and_is_absent_everywhere_else(seed, losses):
    examples = list(make_clips(len(losses), seed)[1].values())
    for example, lost in zip(examples, losses, strict=True):
        for name in lost:
            del example.arrays[name]
    streams = collate_streams(examples)
    assert streams.keys() == {name for each in examples for name in each.arrays} - {"found"}
    for name, stream in streams.items():
        assert stream.lengths.tolist() == stream.mask.sum(1).tolist() == list(map(len, examples))
        assert not stream.zeroed()[~stream.present].any()
        for row, example in enumerate(examples):
            usable = []
            if name in example.arrays:
                np.testing.assert_array_equal(stream.x[row, : len(example)], example.arrays[name])
                found = example.arrays["found"] if name == "video" else [True] * len(example)
                usable = np.flatnonzero(found).tolist()
            assert stream.present[row].nonzero().flatten().tolist() == usable


def test_only_the_streams_asked_for_are_collated():
    streams = collate_streams(list(make_clips(2, 0)[1].values()), ["video"])
    assert list(streams) == ["video"] and streams["video"].x.dtype == torch.uint8


@given(st.integers(0, 999))
def test_targets_say_what_is_spoken_in_each_clip_and_frame(seed):
    examples = list(make_clips(3, seed)[1].values())
    examples[2] = replace(examples[2], text="", words=())
    batch = collate(examples, TOKENIZER)
    tokens, lengths, frames, _, _ = batch.targets
    assert (batch.ids, batch.texts) == ([e.id for e in examples], [e.text for e in examples])
    assert lengths.tolist() == [3, 3, 0]
    assert (tokens[2] == BLANK).all() and (frames[2] == IGNORE).all()
    for row, example in enumerate(examples[:2]):
        assert TOKENIZER.decode(tokens[row].tolist()) == example.text
        labelled = [TOKENIZER.decode([token]) for token in frames[row, : len(example)].tolist()]
        assert labelled == [WORDS[number] for number in example.arrays["video"][:, 0, WORD]]
        assert (frames[row, len(example) :] == IGNORE).all()
    for once, twice in zip(batch.targets[:3], batch.targets.repeat(2)[:3], strict=True):
        assert twice.tolist() == once.tolist() * 2


@pytest.mark.parametrize(
    ("span", "labels"),
    [
        (WordSpan("ab", 1, 7), [BLANK, 3, 3, 1, 1, 2, 2, BLANK]),
        (WordSpan("z", 0, 2), [IGNORE] * 2 + [BLANK] * 6),
        (WordSpan("ab", 8, 11), [BLANK] * 8),
    ],
)
def test_a_words_tokens_share_its_frames(span, labels):
    characters = Tokenizer.fit(TokenConfig(kind="character"), ["ab"])
    example = Example("a", {"audio": np.zeros((8, 640))}, span.word, [span])
    assert frame_labels(example, characters).tolist() == labels


@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(1, 14))
def test_the_middle_of_a_clip_does_not_depend_on_its_batch(lengths, frames):
    clips = [Example("", {"audio": np.arange(1, length + 1)}) for length in lengths]
    middle = collate_streams(clips)["audio"].middle(frames)
    for row, length in enumerate(lengths):
        first, kept = max(0, length - frames) // 2, min(length, frames)
        assert middle.lengths[row] == kept == middle.present[row].sum()
        assert middle.x[row, :kept].tolist() == list(range(first + 1, first + kept + 1))
