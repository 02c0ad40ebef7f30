from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.directory import TimedWord, Utterance
from avsr.data.example import ExampleStore, framed, word_spans
from tests.data.clips import make_clips, write_store


def utterance(key, words=()):
    return Utterance(key, "s1", "bin", Path(key), tuple(words))


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0, 0.3)), max_size=8))
def test_spans_are_ordered_and_never_empty_whatever_the_timings(times):
    words = [TimedWord(str(n), start, start + length) for n, (start, length) in enumerate(times)]
    spans = word_spans(utterance("a", words))
    edges = [edge for span in spans for edge in span[1:]]
    assert [span.word for span in spans] == [each.word for each in words]
    assert edges == sorted(edges) and all(span.start < span.end for span in spans)


@given(st.integers(0, 999))
def test_timings_on_frame_edges_give_those_frames(seed):
    [clip], examples = make_clips(1, seed)
    assert word_spans(clip) == examples[clip.id].words


@given(st.integers(0, 3000), st.integers(1, 5))
def test_framing_cuts_or_pads_only_at_the_end(samples, frames):
    rows = framed(np.arange(1, samples + 1), frames)
    assert rows.shape == (frames, 640)
    assert rows.ravel().tolist() == [n if n <= samples else 0 for n in range(1, rows.size + 1)]


@pytest.mark.parametrize(("sound", "frames"), [(2, 5), (5, 5), (7, 5), (8, 8)])
def test_streams_get_one_length_and_a_codecs_padding_adds_nothing(tmp_path, sound, frames):
    mouths, sounds = np.ones((5, 2, 2, 3), np.uint8), np.full(640 * sound, 32767, np.int16)
    example = write_store(tmp_path, {"a": mouths}, {"a": sounds}).load(utterance("a"))
    assert len(example) == frames
    assert example.arrays["found"].tolist() == [frame < 5 for frame in range(frames)]
    assert example.arrays["video"].shape == (frames, 2, 2, 3)
    assert example.arrays["audio"].dtype == np.float32
    assert example.arrays["audio"].mean(1).tolist() == [frame < sound for frame in range(frames)]


def test_a_stream_that_failed_or_was_not_asked_for_is_left_out(tmp_path):
    mouth, sound = np.ones((3, 2, 2), np.uint8), np.ones(640, np.int16)
    store = write_store(tmp_path, {"mute": mouth, "both": mouth}, {"dark": sound, "both": sound})
    assert store.load(utterance("mute")).arrays.keys() == {"video", "found"}
    assert store.load(utterance("dark")).arrays.keys() == {"audio"}
    assert len(store.load(utterance("neither"))) == 0
    assert store.failures == {"audio": {"mute": "unreadable"}, "video": {"dark": "unreadable"}}
    assert ExampleStore(None, tmp_path / "audio").load(utterance("both")).arrays.keys() == {"audio"}
