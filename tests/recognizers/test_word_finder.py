import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.recognizers.neural.word_finder import WordFinder
from tests import toy

VIEWS = st.sampled_from(["v", "a", "av"])


def clip(length, words, noise=1):
    """Each of `words` is (first frame, frames). A frame's `number` is that of its word, or -1."""
    rng, numbers = np.random.default_rng(0), np.full(length, -1)
    for number, (start, frames) in enumerate(words):
        numbers[start : start + frames] = number
    level = np.where(numbers < 0, noise, 40)
    return {
        "video": (120 + level[:, None, None] * rng.uniform(-1, 1, (length, 8, 8))).astype(np.uint8),
        "found": np.ones(length, bool),
        "audio": level[:, None] * rng.normal(0, 0.002, (length, SAMPLES_PER_FRAME)),
        "number": numbers,
    }


def classify(clips):
    """Reads the middle frame alone, and is surest of a word where there is none."""
    middles = [each["number"][len(each["number"]) // 2] for each in clips]
    return [{"invented": 1.0} if x < 0 else {str(x): 0.8} for x in middles]


FINDER = WordFinder(classify, 17)


@given(st.integers(18, 125), st.floats(0, 1), st.integers(5, 11), st.sampled_from([0, 1]), VIEWS)
def test_a_word_is_found_and_timed_wherever_it_lies(length, place, frames, noise, view):
    start = round(place * (length - frames))
    [word] = FINDER.find(clip(length, [(start, frames)], noise), view)
    assert word.word == "0"
    assert (word.start * FPS, word.end * FPS) == pytest.approx((start, start + frames), abs=1.01)


@given(st.integers(0, 40), st.integers(0, 40), VIEWS)
def test_a_corpus_clip_gives_its_middle_word_even_between_blank_frames(before, after, view):
    words = [(before, 11), (before + 11, 7), (before + 18, 11)]
    assert [x.word for x in FINDER.find(clip(before + 29 + after, words, 0), view)] == ["1"]


def test_a_click_does_not_draw_the_finder_from_the_word():
    arrays = clip(75, [(55, 9)])
    arrays["audio"][10] *= 80
    assert [x.word for x in FINDER.find(arrays, "a")] == ["0"]


def test_a_face_that_appears_is_no_movement():
    arrays = clip(75, [(55, 9)])
    arrays["found"][:20] = arrays["video"][:20] = False
    assert [x.word for x in FINDER.find(arrays, "v")] == ["0"]


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["centre", "mean"])
def test_a_trained_word_model_reads_a_word_at_either_end_of_a_clip(avsr, tmp_path, pooling):
    layout = toy.prepared(tmp_path / "out", task="words")
    settings = ["train.epochs=12", "train.batch_size=4", "train.learning_rate=0.01"]
    settings += ["train.optimizer=muon", f"model.heads.word.pooling={pooling}"]
    options = [part for each in settings for part in ("--set", each)]
    avsr(
        "train",
        "--out",
        layout.out,
        "--config",
        toy.SCALED / "words_av.yaml",
        *options,
        "--tag",
        "t",
    )
    for number, word in enumerate(toy.WORDS):
        arrays, before = toy.example(word, 100 + number).arrays, 60 * (number % 2)
        rows = np.arange(-before, 75 - before).clip(0, len(arrays["found"]) - 1)
        path, audio = tmp_path / f"{word}.npz", arrays["audio"][rows].ravel()
        np.savez(path, mouth=arrays["video"][rows], found=arrays["found"][rows], audio=audio)
        result = avsr(
            "transcribe", path, "--model", layout.model("t", "partial"), "--format", "json"
        )
        [segment] = json.loads(result.out)["segments"]
        assert segment["text"] == word
        assert before / FPS <= segment["start"] < segment["end"] <= (before + 15) / FPS
