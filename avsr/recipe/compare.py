"""`avsr compare`: a paired bootstrap significance test of two experiments, or two views of one.

A tag is the name of an experiment's folder in `exp/`. A view is the model's input: video (`v`),
audio (`a`) or both (`av`). A decoding is the output for one test set, view, condition (noise or
other corruption) and search method.
"""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from avsr.data.manifest import Manifest
from avsr.data.streams import VIEWS, View, parse_views
from avsr.errors import UserError, suggest
from avsr.recipe.layout import Decoding, Layout
from avsr.recipe.scoring import DecodedSet, Rows
from avsr.score import tables
from avsr.score.bootstrap import Difference, paired
from avsr.score.condition import Condition
from avsr.score.counts import label_of
from avsr.score.results import name_of_set

_DEFAULT = ""  # stands for a model's default search, whatever its name


class _Case(NamedTuple):
    """What two decodings must have in common to be compared."""

    search: str
    test_set: str
    view: View
    condition: Condition


class _System:
    """One of the two arguments (`TAG` or `FOLDER`, with an optional `:VIEW`) and its decodings."""

    def __init__(self, text: str, out: Path) -> None:
        self.text, name, self.view = text, text, None
        if ":" in text and not Path(text).is_dir():
            start, _, view = text.rpartition(":")
            if view.lower() in VIEWS:
                name, self.view = start, parse_views(view)[0]
        folder = _experiment_folder(name, out)
        self.name, self.layout = name, Layout(folder.parent.parent)
        self.manifest = Manifest.read(self.layout.data)
        self.cases: dict[_Case, tuple[Path, Decoding]] = {}
        for path, each in self.layout.decodings(folder.name).items():
            condition = Condition.named(each.condition, each.snr, each.damage)
            case = _Case(
                each.search, name_of_set(each.split, each.protocol), each.streams, condition
            )
            self.cases[case] = path, each
            if each.default_search:
                self.cases[case._replace(search=_DEFAULT)] = path, each

    def find(self, case: _Case) -> tuple[Path, Decoding] | None:
        view = self.view or case.view
        return self.cases.get(
            case._replace(view=view, condition=case.condition.affecting_view(view))
        )


@dataclass(frozen=True)
class _Row:
    case: _Case
    decodings: tuple[Decoding, Decoding]
    rates: tuple[float, float]
    clips: int
    difference: Difference


class Comparison:
    """Matches the decodings of two experiments, and tests the difference of each pair.

    It refuses a pair whose clips, references or noise differ.
    """

    def __init__(self, first: str, second: str, out: Path, speaker: str | None) -> None:
        self.a, self.b, self.speaker = _System(first, out), _System(second, out), speaker
        self.a.view, self.b.view = self.a.view or self.b.view, self.b.view or self.a.view
        self.manifest, self.speakers = self.a.manifest, set[str]()
        if len({(x.manifest.task, x.manifest.synthetic) for x in (self.a, self.b)}) > 1:
            raise self._refusal("their corpora differ", "compare experiments on one corpus")
        if not (matches := list(self._matches())):
            raise self._refusal(
                "no test set is decoded in the same condition for both",
                "run stage 4 on both with the same --on, --streams, --snr and --noise",
            )
        self.rows = [row for match in matches if (row := self._row(*match))]
        if not self.rows:
            hint = suggest(str(speaker), sorted(self.speakers))
            raise UserError(f"--speaker {speaker}: in none of the test sets; {hint}")

    def _matches(self) -> Iterator[tuple[_Case, tuple[Path, Decoding], tuple[Path, Decoding]]]:
        """Default searches are matched with each other, and other searches by name."""
        cases = {
            case
            for side in (self.a, self.b)
            for case in side.cases
            if side.view in (None, case.view)
        }
        seen_pairs = set()
        for case in sorted(cases, key=self._order):
            first, second = self.a.find(case), self.b.find(case)
            if first and second and (first[0], second[0]) not in seen_pairs:
                seen_pairs.add((first[0], second[0]))
                yield case, first, second

    def _order(self, case: _Case) -> tuple[object, ...]:
        view = 0 if self.a.view else list(VIEWS).index(case.view)
        return case.search, case.test_set, view, case.condition.order

    def _row(
        self, case: _Case, first: tuple[Path, Decoding], second: tuple[Path, Decoding]
    ) -> _Row | None:
        a = DecodedSet.of(self.a.layout, self.manifest, *first)
        b = DecodedSet.of(self.b.layout, self.manifest, *second)
        rows_a, rows_b = self._rows_of_speaker(a), self._rows_of_speaker(b)
        if not (rows_a or rows_b):
            return None
        self._check_clips(case, _references(a, rows_a), _references(b, rows_b))
        self._check_noise(case, a.decoding, b.decoding)
        counts = a.rate_counts(rows_a), b.rate_counts(rows_b)
        if counts[0].trials.tolist() != counts[1].trials.tolist():
            raise self._refusal(f"their '{case.test_set}' segments differ", "run stage 0 again")
        rates = counts[0].rate, counts[1].rate
        return _Row(case, (a.decoding, b.decoding), rates, len(rows_a), paired(*counts))

    def _rows_of_speaker(self, decoded: DecodedSet) -> Rows:
        if self.speaker is None:
            return decoded.rows
        self.speakers.update(decoded.speakers)
        return decoded.speakers.get(self.speaker, [])

    def _check_clips(self, case: _Case, a: dict[str, str], b: dict[str, str]) -> None:
        if odd := a.keys() ^ b.keys():
            raise self._refusal(
                f"their '{case.test_set}' test sets differ: only one has '{min(odd)}'",
                "prepare both with the same split, or name a --speaker that they share",
            )
        for key, text in a.items():
            if text != b[key] and label_of(text) != label_of(b[key]):
                raise self._refusal(
                    f"their references for '{key}' differ", "prepare both from the same transcripts"
                )

    def _check_noise(self, case: _Case, a: Decoding, b: Decoding) -> None:
        if len({a.seed, b.seed} - {None}) > 1:
            raise self._refusal(
                f"{case.condition} was drawn with seeds {a.seed} and {b.seed}",
                "run avsr decode on both tags with the same --seed",
            )
        if len({a.noise_source, b.noise_source} - {None}) > 1:
            raise self._refusal(
                f"their {case.condition.noise} noise was made from different recordings",
                "use the same dev set or noise folder for both",
            )

    def _refusal(self, cause: str, fix: str) -> UserError:
        return UserError(f"{self.a.text} and {self.b.text}: {cause}; {fix}")

    def as_dicts(self) -> list[dict[str, Any]]:
        """The rows, for `--json`."""
        score = tables.measure_key(self.manifest)
        return [
            {
                "protocol": row.decodings[0].protocol,
                "snr": row.case.condition.snr,
                "condition": row.case.condition.name,
                "speaker": self.speaker,
                "utterances": row.clips,
                "synthetic": self.manifest.synthetic,
            }
            | {
                key: {"experiment": side.name, score: rate}
                | decoding.model_dump(include={"split", "streams", "search"})
                for key, side, decoding, rate in zip(
                    "ab", (self.a, self.b), row.decodings, row.rates, strict=True
                )
            }
            | asdict(row.difference)
            for row in self.rows
        ]

    def screen(self) -> str:
        """One table for each test set and pair of searches."""
        corpus, measure = tables.corpus_name(self.manifest), tables.measure(self.manifest)
        speaker = f", speaker {self.speaker}" if self.speaker else ""
        shown: dict[str, tables.Table] = {}
        for row in self.rows:
            searches = " / ".join(tables.distinct(each.search for each in row.decodings))
            title = (
                f"{corpus}: {measure} (%), {row.case.test_set}{speaker}, {row.clips} clips, "
                f"{searches} search"
            )
            labels = {
                "Streams": tables.STREAMS[row.case.view],
                "Condition": str(row.case.condition),
            }
            if self.a.view:  # the line above the tables already names the two views
                del labels["Streams"]
            empty = tables.Table(title, list(labels), ["A", "B", *tables.DIFFERENCE], [])
            rates = (f"{rate:.2f}" for rate in row.rates)
            cells = [*labels.values(), *rates, *tables.difference_cells(row.difference)]
            shown.setdefault(title, empty).rows.append(cells)
        legend = f"A is {self.a.text}; B is {self.b.text}. The change and the verdict are B's."
        return f"{legend}\n\n{tables.screen(list(shown.values()))}"


def _experiment_folder(name: str, out: Path) -> Path:
    """The folder of a tag or path. Links are not resolved, since `exp` may be one."""
    tags = {each.name: each for each in Layout(out).experiment("").glob("*") if each.is_dir()}
    folder = Path(os.path.abspath(tags.get(name, name)))  # noqa: PTH100
    if not folder.is_dir():
        hint = suggest(name, tags) if tags else "check --out"
        raise UserError(f"{name}: no such folder, nor a tag in {out / 'exp'}; {hint}")
    if folder != Layout(folder.parent.parent).experiment(folder.name):
        raise UserError(
            f"{name}: not an experiment; give a folder exp/<tag> that lies beside data/"
        )
    return folder


def _references(decoded: DecodedSet, rows: Rows) -> dict[str, str]:
    ids, references, _ = decoded.transcripts
    return {ids[row]: references[row] for row in rows}
