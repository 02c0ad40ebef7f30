"""The rows of `results.json`: one for each test set, modality, condition and search.

A `View` is the input modality: "v" (video), "a" (audio) or "av" (both).
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from avsr.data.streams import VIEWS, View
from avsr.score.bootstrap import Difference, Interval, RateCounts, paired
from avsr.score.condition import Condition
from avsr.score.scores import Accuracy, Scores


@dataclass(frozen=True)
class ScoresWithFailures(Scores):
    """The scores of a set of sentences, with its number of failed clips."""

    failed: int  # clips that could not be read, scored as deletions


@dataclass(frozen=True)
class AccuracyWithFailures(Accuracy):
    """The accuracies on a set of isolated words, with its number of failed clips."""

    failed: int  # clips that could not be read, scored as wrong


@dataclass(frozen=True)
class FusionComparison(Difference):
    """The paired test of audio-visual recognition against the better single modality."""

    streams: View  # the better single modality, which is the baseline of the test


@dataclass(frozen=True)
class Gain:
    """An effective SNR gain from lip reading, in dB. A `bound` makes `db` only a limit."""

    db: float
    bound: Literal["over", "under"] | None = None  # set if the gain lies beyond the tested SNRs

    def __str__(self) -> str:
        # A bound only shows the range of the tested SNRs, and would be misread as the gain.
        return {"over": "positive", "under": "negative", None: f"{self.db:.1f}"}[self.bound]


@dataclass(frozen=True)
class MissingFace:
    """A test clip that has frames without a face. It is scored like any other."""

    id: str
    frames: int
    frames_without_face: int
    errors: int  # of words, or of characters where CER replaces WER
    reference_length: int  # in the same unit; 1 for an isolated word


class RowKey(NamedTuple):
    """The fields that identify a row within one experiment."""

    model: str
    protocol: str  # the name of the test set, or "dev"
    search: str
    streams: View
    condition: Condition

    def decoded_as(self, view: View) -> "RowKey":
        """The key of the decoded row for `view` in this condition.

        Only the part of the condition that affects the view is kept, so video in noise is clean
        video.
        """
        return self._replace(streams=view, condition=self.condition.affecting_view(view))


@dataclass(frozen=True, kw_only=True)
class _Row:
    """The description of a result: what was decoded, and how."""

    corpus: str
    protocol: str
    streams: View
    snr: float | None
    condition: str  # such as "clean", "babble" or "babble+covered"
    search: str  # the name of the decoding settings
    default_search: bool
    model: str  # its folder, relative to results.json
    synthetic: bool  # whether the faces and voices are generated
    comparable: bool  # with published results
    note: str  # what was held out for testing and, if the result is not comparable, why
    damage: str | None  # a corruption other than noise, such as "covered" for an occluded mouth
    unspaced: bool = False  # a script without spaces, for which CER replaces WER
    against_better_stream: FusionComparison | None = None
    lip_gain: Gain | None = None
    missing_face: tuple[MissingFace, ...] = ()  # empty if the row does not read the video

    @property
    def test_condition(self) -> Condition:
        return Condition.named(self.condition, self.snr, self.damage)

    @property
    def key(self) -> RowKey:
        return RowKey(self.model, self.protocol, self.search, self.streams, self.test_condition)

    @property
    def test_set(self) -> str:
        return name_of_set(self.model.partition("/")[0], self.protocol)


@dataclass(frozen=True)
class SentenceResult(_Row, ScoresWithFailures):
    """A row for a corpus of sentences."""

    by_speaker: dict[str, ScoresWithFailures]

    @property
    def rate(self) -> float:
        """The main score: WER, or CER for a script without spaces."""
        return self.cer if self.unspaced else self.wer

    @property
    def interval(self) -> Interval:
        return self.cer_interval if self.unspaced else self.wer_interval


@dataclass(frozen=True)
class WordResult(_Row, AccuracyWithFailures):
    """A row for a corpus of isolated words."""

    by_speaker: dict[str, AccuracyWithFailures]


Result = SentenceResult | WordResult


def name_of_set(split: str, protocol: str) -> str:
    """The display name of a test set. Each train/dev/test `split` has its own dev set."""
    return f"dev ({split})" if protocol == "dev" else protocol


def error_rate(result: Result) -> float:
    """The main score as an error rate in percent, so that lower is better."""
    return 100 - result.top1 if isinstance(result, WordResult) else result.rate


def to_json(results: Sequence[Result]) -> str:
    """The text of `results.json`. Each row starts with the keys that identify it."""
    start = dict.fromkeys(("protocol", "streams", "snr", "condition", "search"))
    rows = [start | asdict(result) for result in results]
    return json.dumps(rows, indent=2, ensure_ascii=False) + "\n"


def add_derived_rows(
    results: Sequence[Result], counts: Mapping[RowKey, RateCounts]
) -> list[Result]:
    """Add the rows and figures that follow from the decoded `results`.

    A row is repeated under each condition that cannot affect it, such as video in noise. Each
    audio-visual row gets a paired test against the better single modality, and its SNR gain.
    """
    decoded = {each.key: each for each in results}
    rows: dict[RowKey, Result] = {}
    for key, result in decoded.items():
        for view in VIEWS:
            if source := decoded.get(key.decoded_as(view)):
                rows[key._replace(streams=view)] = replace(
                    source, snr=result.snr, condition=result.condition, damage=result.damage
                )

    curves: dict[RowKey, dict[float, float]] = defaultdict(dict)  # error by SNR
    for key, result in decoded.items():
        if result.snr is not None:
            curves[_curve(key)][result.snr] = error_rate(result)
    for key, result in decoded.items():
        if key.streams != "av":
            continue
        video, audio = (decoded.get(key.decoded_as(view)) for view in ("v", "a"))
        if video and audio:
            better = min(video, audio, key=error_rate)
            difference = asdict(paired(counts[better.key], counts[key]))
            against = FusionComparison(**difference, streams=better.streams)
            rows[key] = replace(rows[key], against_better_stream=against)
        if audio and result.snr is not None and not result.damage:
            gain = lip_gain(curves[_curve(key)], result.snr, error_rate(audio))
            rows[key] = replace(rows[key], lip_gain=gain)
    return list(rows.values())


def lip_gain(fused: Mapping[float, float], snr: float, audio: float) -> Gain:
    """How many dB more noise both streams tolerate than audio alone, at the same error rate.

    `audio` is the audio-only error rate at `snr`, and `fused` maps SNRs to the audio-visual error
    rate. That is interpolated linearly, starting from `snr`, until it reaches `audio`. If it never
    does, the result is only a bound.
    """
    if fused[snr] == audio:
        return Gain(0.0)
    helps = fused[snr] < audio
    levels = sorted(fused, reverse=helps)
    for near, far in pairwise(levels[levels.index(snr) :]):
        if (fused[near] - audio) * (fused[far] - audio) <= 0:
            share = (audio - fused[near]) / (fused[far] - fused[near])
            return Gain(snr - (near + share * (far - near)))
    return Gain(snr - levels[-1], "over" if helps else "under")


def _curve(key: RowKey) -> RowKey:
    return key._replace(condition=key.condition._replace(snr=None))


def sort_rows(results: Sequence[Result], protocols: Sequence[str]) -> list[Result]:
    """Sort the rows: the default search first, and within a search the clean and babble rows."""
    return sorted(
        results,
        key=lambda result: (
            not result.default_search,
            result.search,
            result.condition not in ("clean", "babble"),
            protocols.index(result.protocol),
            result.model,
            list(VIEWS).index(result.streams),
            result.test_condition.order,
        ),
    )


def headline(results: Sequence[Result]) -> list[Result]:
    """The main row for each test set and modality: the first in order, normally the clean one."""
    first: dict[tuple[str, str], Result] = {}
    for result in results:
        first.setdefault((result.test_set, result.streams), result)
    return list(first.values())


def in_loudest_noise(results: Sequence[Result]) -> list[Result]:
    """For each headline row that reads audio, its row at the lowest SNR of each noise."""
    loudest: dict[tuple[str, str, str], Result] = {}
    for rows in with_headline_search(results).values():
        for each in rows:  # ordered from quiet to loud
            if each.snr is not None and not each.damage and "audio" in VIEWS[each.streams]:
                loudest[each.test_set, each.streams, each.condition] = each
    shown = {each.key for each in headline(results)}
    return [each for each in loudest.values() if each.key not in shown]


def with_headline_search(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    """Group the rows by test set and search, keeping the groups that have a headline row."""
    return {
        test: [each for each in results if (each.test_set, each.search) == test]
        for test in dict.fromkeys((each.test_set, each.search) for each in headline(results))
    }
