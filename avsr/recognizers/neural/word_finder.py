"""Finds the word in a user's clip, for a classifier that was trained on centred words."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avsr.clock import FPS
from avsr.data.streams import VIEWS, View
from avsr.search.word_times import Word, confidence

# One row per video frame, under "audio", "video", "landmarks" and "found" (face detected).
Arrays = Mapping[str, np.ndarray]
Classify = Callable[[Sequence[Arrays]], list[dict[str, float]]]  # each clip's likeliest labels

CORPUS_CLIP = 29  # frames in a clip of LRW, or of GRID's words

# Fractions of a clip's peak activity (loudness or lip movement), chosen on words cut from GRID.
_RECORDED = 0.03  # below it, the picture is frozen or has no face, or the sound is muted
_FAINT = 0.2  # above it, a frame may be speech
_ACTIVE = 0.3  # a run of frames above it is a "burst", which may be the word

# In frames.
_LONGEST_GAP = 4  # within a word, such as the closure of a stop
_RUNNING_SPEECH = 15  # speech that is this long and reaches the clip's edge has several words
_EDGE = 3  # speech this near to an end of the clip is taken to be cut off
_SHORT_CLIP = CORPUS_CLIP + 2 * _EDGE
_SHIFTS = (-1, 0, 1)  # offsets from a burst's middle, whose predictions are averaged

_MOST_BURSTS = 3


@dataclass(frozen=True)
class WordFinder:
    """Classifies the frames around each burst of sound or lip movement, and keeps the best result.

    A classifier has no label for silence and may be sure of a word in it, so its confidence alone
    cannot find the word.
    """

    classify: Classify
    frames: int  # the length of the classifier's input

    def find(self, arrays: Arrays, view: View) -> list[Word]:
        """The word, timed by the burst in which it was found; none without usable input."""
        # Audio is tried first, since it shows muted or frozen ends more sharply than video does.
        for stream in reversed(VIEWS[view]):
            activity, recorded = _speech_activity(arrays, [stream])
            if _is_cut_around_its_word(activity[recorded]):
                middle = recorded.start + (len(recorded) - self.frames) // 2 + self.frames // 2
                return _best_word(self.classify([self._window_around(arrays, middle)])[0], recorded)
        activity, _ = _speech_activity(arrays, VIEWS[view])
        if not activity.any():
            return self.classify_whole(arrays, view)
        candidates = []
        for burst in _bursts(activity)[:_MOST_BURSTS]:
            middle = round(np.average(burst, weights=activity[burst]))
            totals: Counter[str] = Counter()
            for labels in self.classify([self._window_around(arrays, middle + x) for x in _SHIFTS]):
                totals.update({label: x / len(_SHIFTS) for label, x in labels.items()})
            evidence = max(totals.values(), default=0) * activity[burst].sum()
            candidates.append((evidence, _best_word(totals, burst)))
        best = max(candidates, key=lambda candidate: candidate[0])[1]
        speech, length = _extent(activity > _FAINT), len(activity)
        if length <= _SHORT_CLIP and length // 2 in speech[1:-1]:  # it may be centred already
            centred = _best_word(
                self.classify([self._window_around(arrays, length // 2)])[0], speech
            )
            return max(centred, best, key=confidence)
        return best

    def classify_whole(self, arrays: Arrays, view: View) -> list[Word]:
        """The word that the classifier gives for all of the clip, timed by the speech in it."""
        activity, recorded = _speech_activity(arrays, VIEWS[view])
        return _best_word(self.classify([arrays])[0], _extent(activity > _ACTIVE) or recorded)

    def _window_around(self, arrays: Arrays, middle: int) -> Arrays:
        """A window of the clip around `middle`, padded with a still face and silence."""
        wanted = np.arange(self.frames) + middle - self.frames // 2
        rows = wanted.clip(0, len(next(iter(arrays.values()))) - 1)
        parts = {name: array[rows] for name, array in arrays.items()}
        if "audio" in parts:
            parts["audio"][rows != wanted] = 0
        return parts


def _speech_activity(arrays: Arrays, streams: Sequence[str]) -> tuple[np.ndarray, range]:
    """(T,) loudness and lip movement from 0 to 1, and the frame range without muted/frozen ends."""
    measures = [_loudness(arrays) if name == "audio" else _lip_movement(arrays) for name in streams]
    signals = np.stack([each / max(each.max(), 1e-9) for each in measures])
    activity = np.zeros(signals.shape[1])
    recorded = _extent(signals.max(0) > _RECORDED) or range(len(activity))
    signals = signals[:, recorded]
    if len(recorded) >= _RUNNING_SPEECH:  # a shorter stretch is the word alone, with no pause
        # A stream of steady noise rises little above its own floor, and so counts for little.
        signals = signals - np.quantile(signals, 0.1, axis=1, keepdims=True)
    activity[recorded] = signals.clip(min=0).sum(0)
    return activity / max(activity.max(), 1e-9), recorded


def _bursts(activity: np.ndarray) -> list[range]:
    """Runs of active frames, the one with the most activity first."""
    active = np.flatnonzero(activity > _ACTIVE)
    runs = np.split(active, np.flatnonzero(np.diff(active) > _LONGEST_GAP + 1) + 1)
    bursts = [range(run[0], run[-1] + 1) for run in runs]
    return sorted(bursts, key=lambda burst: -activity[burst].sum())


def _loudness(arrays: Arrays) -> np.ndarray:
    """The square root of each frame's amplitude, so that consonants count beside vowels."""
    return arrays["audio"].std(1) ** 0.5


def _lip_movement(arrays: Arrays) -> np.ndarray:
    """The mean change of the mouth from the frame before and to the frame after."""
    if "video" in arrays:
        height, width = arrays["video"].shape[1:3]
        mouth = arrays["video"][:, height // 4 : -height // 4, width // 4 : -width // 4]
    else:
        mouth = arrays["landmarks"]
    changes = np.abs(np.diff(mouth.reshape(len(mouth), -1).astype(np.float32), axis=0)).mean(1)
    changes = np.pad(changes * (arrays["found"][1:] & arrays["found"][:-1]), 1)
    return (changes[:-1] + changes[1:]) / 2


def _is_cut_around_its_word(activity: np.ndarray) -> bool:
    """Whether the clip is a short piece of running speech, whose middle word is the one meant."""
    speech, length = _extent(activity > _FAINT), len(activity)
    is_cut_off = speech.start <= _EDGE or speech.stop >= length - _EDGE
    is_running = len(speech) >= _RUNNING_SPEECH and length // 2 in speech
    return length <= _SHORT_CLIP and is_cut_off and is_running


def _extent(mask: np.ndarray) -> range:
    frames = np.flatnonzero(mask)
    return range(frames[0], frames[-1] + 1) if len(frames) else range(0)


def _best_word(labels: Mapping[str, float], frames: range) -> list[Word]:
    ranked = sorted(labels, key=labels.__getitem__, reverse=True)
    return [Word(x, frames.start / FPS, frames.stop / FPS, round(labels[x], 4)) for x in ranked[:1]]
