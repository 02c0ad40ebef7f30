"""The rows of `results.json`."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from avsr.data.streams import VIEWS, View
from avsr.score.accuracy import Accuracy
from avsr.score.bootstrap import Difference, Interval, Marks, paired
from avsr.score.condition import Condition
from avsr.score.gain import Gain, lip_gain
from avsr.score.scores import Scores


@dataclass(frozen=True)
class Tally(Scores):
    failed: int  # clips that could not be read, scored as deletions


@dataclass(frozen=True)
class WordTally(Accuracy):
    failed: int  # clips that could not be read, scored as wrong


@dataclass(frozen=True)
class AgainstStream(Difference):
    streams: View  # the better single stream, which is the first of the pair


class Key(NamedTuple):
    """What tells one experiment's rows apart."""

    model: str
    protocol: str
    search: str
    streams: View
    condition: Condition

    def twin(self, view: View) -> "Key":
        """The decoded row that holds this view's figures for the same condition."""
        return self._replace(streams=view, condition=self.condition.felt_by(view))


@dataclass(frozen=True, kw_only=True)
class _Row:
    """One test set, decoded one way."""

    corpus: str
    protocol: str
    streams: View
    snr: float | None
    condition: str
    search: str
    default_search: bool
    model: str  # its folder, relative to results.json
    synthetic: bool
    comparable: bool
    note: str
    damage: str | None
    unspaced: bool = False  # a script without spaces, for which CER stands in place of WER
    against_better_stream: AgainstStream | None = None
    lip_gain: Gain | None = None

    @property
    def suffered(self) -> Condition:
        return Condition.named(self.condition, self.snr, self.damage)

    @property
    def key(self) -> Key:
        return Key(self.model, self.protocol, self.search, self.streams, self.suffered)

    @property
    def test_set(self) -> str:
        return name_of_set(self.model.partition("/")[0], self.protocol)


@dataclass(frozen=True)
class SentenceResult(_Row, Tally):
    by_speaker: dict[str, Tally]

    @property
    def rate(self) -> float:
        """The one figure that stands for the rest in a table."""
        return self.cer if self.unspaced else self.wer

    @property
    def interval(self) -> Interval:
        return self.cer_interval if self.unspaced else self.wer_interval


@dataclass(frozen=True)
class WordResult(_Row, WordTally):
    by_speaker: dict[str, WordTally]


Result = SentenceResult | WordResult


def name_of_set(split: str, protocol: str) -> str:
    """Each split has a dev set of its own."""
    return f"dev ({split})" if protocol == "dev" else protocol


def error_rate(result: Result) -> float:
    return 100 - result.top1 if isinstance(result, WordResult) else result.rate


def to_json(results: Sequence[Result]) -> str:
    """Each row starts with what it is, for those who read the file."""
    start = dict.fromkeys(("protocol", "streams", "snr", "condition", "search"))
    rows = [start | asdict(result) for result in results]
    return json.dumps(rows, indent=2, ensure_ascii=False) + "\n"


def completed(results: Sequence[Result], marks: Mapping[Key, Marks]) -> list[Result]:
    """Repeat each row under the conditions that cannot change it, and judge the fused rows."""
    decoded = {each.key: each for each in results}
    rows: dict[Key, Result] = {}
    for key, result in decoded.items():
        for view in VIEWS:
            if twin := decoded.get(key.twin(view)):
                rows[key._replace(streams=view)] = replace(
                    twin, snr=result.snr, condition=result.condition, damage=result.damage
                )

    curves: dict[Key, dict[float, float]] = defaultdict(dict)  # error by SNR
    for key, result in decoded.items():
        if result.snr is not None:
            curves[_curve(key)][result.snr] = error_rate(result)
    for key, result in decoded.items():
        if key.streams != "av":
            continue
        video, audio = (decoded.get(key.twin(view)) for view in ("v", "a"))
        if video and audio:
            better = min(video, audio, key=error_rate)
            difference = asdict(paired(marks[better.key], marks[key]))
            against = AgainstStream(**difference, streams=better.streams)
            rows[key] = replace(rows[key], against_better_stream=against)
        if audio and result.snr is not None and not result.damage:
            gain = lip_gain(curves[_curve(key)], result.snr, error_rate(audio))
            rows[key] = replace(rows[key], lip_gain=gain)
    return list(rows.values())


def _curve(key: Key) -> Key:
    return key._replace(condition=key.condition._replace(snr=None))


def in_order(results: Sequence[Result], protocols: Sequence[str]) -> list[Result]:
    """The default search first, and within a search the clean and babble rows."""
    return sorted(
        results,
        key=lambda result: (
            not result.default_search,
            result.search,
            result.condition not in ("clean", "babble"),
            protocols.index(result.protocol),
            result.model,
            list(VIEWS).index(result.streams),
            result.suffered.order,
        ),
    )


def headline(results: Sequence[Result]) -> list[Result]:
    """The first of the ordered rows for each protocol and stream: normally the clean one."""
    first: dict[tuple[str, str], Result] = {}
    for result in results:
        first.setdefault((result.test_set, result.streams), result)
    return list(first.values())


def in_loudest_noise(results: Sequence[Result]) -> list[Result]:
    """For each headline row that reads sound, its row at the lowest SNR of each noise."""
    loudest: dict[tuple[str, str, str], Result] = {}
    for rows in with_headline_search(results).values():
        for each in rows:  # ordered from quiet to loud
            if each.snr is not None and not each.damage and "audio" in VIEWS[each.streams]:
                loudest[each.test_set, each.streams, each.condition] = each
    shown = {each.key for each in headline(results)}
    return [each for each in loudest.values() if each.key not in shown]


def with_headline_search(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    """The rows of each test set and search that has a headline."""
    return {
        test: [each for each in results if (each.test_set, each.search) == test]
        for test in dict.fromkeys((each.test_set, each.search) for each in headline(results))
    }
