"""What the tables say, whether they go to the screen, to Markdown or to the page."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from avsr.data.manifest import Manifest
from avsr.score.results import Result, headline, noise_order
from avsr.score.scores import format_interval

T = TypeVar("T")
Experiments = Mapping[str, Sequence[Result]]  # by tag, each in order

INTERVAL = "95% CI"
_STREAMS = {"v": "video", "a": "audio", "av": "both"}
_LEVELS_A_TABLE = 4  # so that the noise table fits the screen


@dataclass(frozen=True)
class Table:
    title: str
    labels: list[str]  # headings of the columns that say what a row is
    figures: list[str]  # headings of the columns of numbers that follow
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    @property
    def headings(self) -> list[str]:
        return self.labels + self.figures

    def is_number(self, column: int) -> bool:
        return column >= len(self.labels) and self.headings[column] != INTERVAL


def corpus_name(manifest: Manifest) -> str:
    return f"{manifest.corpus} (SYNTHETIC)" if manifest.synthetic else manifest.corpus


def describe(result: Result) -> str:
    return f"{result.protocol}, {_STREAMS[result.streams]}, {result.noise}, {result.search} search"


def summary_tables(manifest: Manifest, experiments: Experiments) -> list[Table]:
    """The headline, the published figures, and WER by noise."""
    tagged = [(tag, result) for tag, results in experiments.items() for result in results]
    first = [(tag, each) for tag, results in experiments.items() for each in headline(results)]
    return [
        _headline_table(manifest, first),
        *_published_tables(manifest, _distinct(result.protocol for _, result in first)),
        *_noise_tables(manifest, tagged),
    ]


def speaker_tables(manifest: Manifest, results: Sequence[Result]) -> list[Table]:
    """WER at each noise level, in one table for each protocol, with its headline's search."""
    tables = []
    for protocol, search in _distinct((each.protocol, each.search) for each in headline(results)):
        chosen = [each for each in results if (each.protocol, each.search) == (protocol, search)]
        cells: Mapping[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for speaker in chosen[0].by_speaker:
            for result in chosen:
                own = result.by_speaker[speaker]
                row = cells[speaker, _STREAMS[result.streams]]
                row.setdefault("Clips", str(own.utterances))
                row.setdefault("Failed", str(own.failed))
                row[result.noise] = f"{own.wer:.2f}"
        title = f"{corpus_name(manifest)}: WER (%) by speaker, {protocol}, {search} search"
        figures = ["Clips", "Failed", *_noise_levels(chosen)]
        tables.append(Table(title, ["Speaker", "Streams"], figures, _rows(cells, figures)))
    return tables


def table_by_stream(
    title: str, figures: list[str], rows: Iterable[tuple[Result, Iterable[object]]]
) -> Table:
    """One row of figures for each result."""
    labels = ["Protocol", "Streams", "Noise", "Search"]
    cells = [
        [each.protocol, _STREAMS[each.streams], each.noise, each.search, *map(str, values)]
        for each, values in rows
    ]
    return Table(title, labels, figures, cells)


def _headline_table(manifest: Manifest, tagged: list[tuple[str, Result]]) -> Table:
    # Where each model has one search, a note says which, since a column would crowd the screen.
    searches = _distinct((tag, result.search) for tag, result in tagged)
    noted = len(dict(searches)) == len(searches) and len(set(dict(searches).values())) > 1
    labels, label_cells = _row_labels(tagged, without="Search" if noted else None)
    rows = []
    for tag, result in tagged:
        rows.append([*label_cells(tag, result), str(result.utterances), str(result.failed)])
        for rate, interval in (
            (result.cer, result.cer_interval),
            (result.wer, result.wer_interval),
            (result.bleu, result.bleu_interval),
        ):
            rows[-1] += [f"{rate:.1f}", format_interval(interval, 1)]
    results = [result for _, result in tagged]
    title = f"{corpus_name(manifest)}: CER, WER and BLEU (%)"
    if "Noise" not in labels:
        title += f", {results[0].noise}"
    figures = ["Clips", "Failed", "CER", INTERVAL, "WER", INTERVAL, "BLEU", INTERVAL]
    notes = [f"Search of {tag}: {search}." for tag, search in searches if noted] + _caveats(results)
    return Table(title + _search_phrase(results), labels, figures, rows, notes)


def _caveats(results: Sequence[Result]) -> list[str]:
    notes = []
    if results[0].synthetic:
        notes.append("SYNTHETIC data: these figures say nothing about real faces or voices.")
    protocols = defaultdict(list)
    for note, comparable, protocol in _distinct(
        (r.note, r.comparable, r.protocol) for r in results
    ):
        protocols[note, comparable].append(protocol)
    for (note, comparable), names in protocols.items():
        verdict = "comparable" if comparable else "NOT comparable"
        subject = f"Protocols {' and '.join(names)}" if len(names) > 1 else f"Protocol {names[0]}"
        notes.append(f"{subject}: {verdict} with published figures. {note}")
    if any(result.failed for result in results):
        notes.append("Failed clips could not be read; all their words count as deletions.")
    return notes


def _published_tables(manifest: Manifest, protocols: list[str]) -> list[Table]:
    cells: Mapping[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for each in manifest.published:
        if each.protocol in protocols and not manifest.synthetic:
            rates = (
                "-" if rate is None else f"{rate:.1f}" for rate in (each.cer, each.wer, each.bleu)
            )
            cells[each.system, _STREAMS[each.streams]][each.protocol] = " / ".join(rates)
    if not cells:
        return []
    title = f"Published on {manifest.corpus}: CER / WER / BLEU (%)"
    notes = [manifest.published_note] if manifest.published_note else []
    return [Table(title, ["System", "Streams"], protocols, _rows(cells, protocols), notes)]


def _noise_tables(manifest: Manifest, tagged: list[tuple[str, Result]]) -> list[Table]:
    results = [result for _, result in tagged]
    labels, label_cells = _row_labels(tagged, without="Noise")
    cells: Mapping[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for tag, result in tagged:
        cells[label_cells(tag, result)][result.noise] = f"{result.wer:.1f}"
    title = f"{corpus_name(manifest)}: WER (%) by noise{_search_phrase(results)}"
    levels = _noise_levels(results)
    parts = [levels[at : at + _LEVELS_A_TABLE] for at in range(0, len(levels), _LEVELS_A_TABLE)]
    repeated = any(result.streams == "v" and result.snr is not None for result in results)
    notes = ["Noise cannot touch video alone, so its clean figure is repeated."] if repeated else []
    return [Table(title, labels, part, _rows(cells, part), notes) for part in parts]


def _row_labels(
    tagged: list[tuple[str, Result]], without: str | None
) -> tuple[list[str], Callable[[str, Result], tuple[str, ...]]]:
    """Headings, and a row's cells under them. What all rows share is left to the title."""

    def cells(tag: str, result: Result) -> dict[str, str]:
        return {
            "Model": tag,
            "Search": result.search,
            "Protocol": result.protocol,
            "Streams": _STREAMS[result.streams],
            "Noise": result.noise,
        }

    rows = [cells(*each) for each in tagged]
    headings = [
        heading
        for heading in rows[0]
        if heading != without
        and (heading in ("Protocol", "Streams") or len({row[heading] for row in rows}) > 1)
    ]
    return headings, lambda tag, result: tuple(cells(tag, result)[name] for name in headings)


def _search_phrase(results: Sequence[Result]) -> str:
    search, *others = _distinct(result.search for result in results)
    if others:
        return ""
    kind, space, settings = search.partition(" ")  # as in "joint+grammar beam=4"
    method = "+".join(part for part in kind.split("+") if part != "grammar")
    grammar = "with the grammar" if "grammar" in kind else "no grammar"
    return f", {method and method + ' search, '}{grammar}{space}{settings}"


def _noise_levels(results: Sequence[Result]) -> list[str]:
    return _distinct(result.noise for result in sorted(results, key=noise_order))


def _rows(cells: Mapping[tuple[str, ...], dict[str, str]], columns: list[str]) -> list[list[str]]:
    return [[*key, *(row.get(name, "-") for name in columns)] for key, row in cells.items()]


def _distinct(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))
