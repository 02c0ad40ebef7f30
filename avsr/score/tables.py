"""Tables of scores: their text and Markdown forms, and the labels that they share.

A `Result` scores one test set (its "protocol") with one input modality ("streams"), noise level,
other corruption ("damage") and search. A `Manifest` describes the corpus.
"""

import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from avsr.data.manifest import Manifest
from avsr.score.bootstrap import Difference
from avsr.score.results import Result, WordResult

T = TypeVar("T")
Tagged = Sequence[tuple[str, Result]]  # each result with the name (tag) of its experiment
Cells = Mapping[tuple[str, ...], dict[str, str]]  # cells[row's labels][column's heading] is a text

INTERVAL = "95% CI"
DIFFERENCE = ["Change", INTERVAL, "p", "Verdict"]
STREAMS = {"v": "video", "a": "audio", "av": "both"}
SCREEN_WIDTH = 100
_WIDEST_FIGURE = len("(100.0-100.0)")  # a wider column has a long heading, which may wrap
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#]")


@dataclass(frozen=True)
class Table:
    """A table of strings, which can be rendered for a terminal, as Markdown or as HTML."""

    title: str
    labels: list[str]  # headings of the columns that say what a row is
    figures: list[str]  # headings of the columns of numbers that follow
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    @property
    def headings(self) -> list[str]:
        return self.labels + self.figures

    def is_number(self, column: int) -> bool:
        """Whether the column holds numbers, which are aligned to the right."""
        return column >= len(self.labels) and self.headings[column] not in (INTERVAL, "Verdict")


def screen(tables: Sequence[Table]) -> str:
    """Format the tables for a terminal. Long labels wrap, and nothing is cut off."""
    file = io.StringIO()
    console = Console(file=file, width=SCREEN_WIDTH, color_system=None, force_jupyter=False)
    for table in tables:
        columns = zip(table.headings, *table.rows, strict=True)
        widths = [max(map(cell_len, cells)) for cells in columns]
        gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= SCREEN_WIDTH else 1
        grid = rich_table.Table(box=None, padding=(0, gap, 0, 0), pad_edge=False)
        for column, heading in enumerate(table.headings):
            grid.add_column(
                Text(heading),
                justify="right" if table.is_number(column) else "left",
                overflow="fold",
                no_wrap=column >= len(table.labels) and widths[column] <= _WIDEST_FIGURE,
            )
        for row in table.rows:
            grid.add_row(*map(Text, row))
        rule = "-" * min(sum(widths) + gap * (len(widths) - 1), SCREEN_WIDTH)
        for part in (Text(table.title), Text(rule), grid, *map(Text, table.notes), Text()):
            console.print(part)
    return "\n".join(line.rstrip() for line in file.getvalue().rstrip().split("\n"))


def markdown(title: str, tables: Sequence[Table]) -> str:
    """Format the tables as a Markdown document, in which users' text is escaped."""
    blocks = [f"# {_escape(title)}"]
    for table in tables:
        rule = ["--:" if table.is_number(at) else "---" for at in range(len(table.headings))]
        rows = (table.headings, rule, *table.rows)
        blocks.append(f"## {_escape(table.title)}")
        blocks.append("\n".join(f"| {' | '.join(map(_escape, row))} |" for row in rows))
        blocks += map(_escape, table.notes)
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))


def corpus_name(manifest: Manifest) -> str:
    """The corpus's name, marked if its data are synthetic."""
    return f"{manifest.corpus} (SYNTHETIC)" if manifest.synthetic else manifest.corpus


def measure(manifest: Manifest) -> str:
    """The name of the corpus's main score: top-1, CER or WER."""
    return "top-1" if manifest.task == "words" else "CER" if manifest.unspaced else "WER"


def measure_key(manifest: Manifest) -> str:
    """The main score's key in results.json."""
    return measure(manifest).lower().replace("-", "")


def describe(result: Result) -> str:
    """A result's test set, modality, condition and search, as a phrase."""
    modality = STREAMS[result.streams]
    return f"{result.test_set}, {modality}, {result.test_condition}, {result.search} search"


def difference_cells(each: Difference) -> list[str]:
    """The cells of a paired bootstrap test of two systems, under the headings `DIFFERENCE`."""
    low, high = each.interval
    p_value = "<0.001" if each.p_value < 0.001 else f"{each.p_value:.3f}"
    return [f"{each.difference:+.2f}", f"({low:+.2f}, {high:+.2f})", p_value, each.verdict]


def row_labels(
    tagged: Tagged, without: Sequence[str] = ()
) -> tuple[list[str], Callable[[str, Result], tuple[str, ...]]]:
    """The headings of the label columns, and a function that gives a row's labels.

    Columns in `without` are left out, as are the model, search and noise if all rows share them.
    """

    def cells(tag: str, result: Result) -> dict[str, str]:
        return {
            "Model": tag,
            "Search": result.search,
            "Protocol": result.test_set,
            "Damage": result.damage or "",
            "Streams": STREAMS[result.streams],
            "Noise": noise_level(result),
        }

    rows = [cells(*each) for each in tagged]
    always = ("Protocol", "Damage", "Streams")
    headings = [
        heading
        for heading, first in rows[0].items()
        if heading not in without
        and ((first and heading in always) or any(row[heading] != first for row in rows))
    ]
    return headings, lambda tag, result: tuple(cells(tag, result)[name] for name in headings)


def search_phrase(results: Sequence[Result]) -> str:
    """The end of a title that names the search, if all the results share one.

    A model that ranks a closed list of words has no search to name.
    """
    search, *others = distinct(result.search for result in results)
    kind, space, settings = search.partition(" ")  # as in "joint+grammar beam=4"
    if others or (isinstance(results[0], WordResult) and results[0].top3 is not None):
        return ""
    method = "+".join(part for part in kind.split("+") if part != "grammar")
    grammar = "with the grammar" if "grammar" in kind else "no grammar"
    return f", {method and method + ' search, '}{grammar}{space}{settings}"


def noise_level(result: Result) -> str:
    """A result's noise and SNR as a heading, such as `babble 0 dB` or `clean`."""
    return str(result.test_condition._replace(damage=None))


def noise_levels(results: Iterable[Result]) -> list[str]:
    """The distinct noise levels of the results, in order."""
    levels = {result.test_condition._replace(damage=None) for result in results}
    return [str(level) for level in sorted(levels, key=lambda level: level.order)]


def rows_of(cells: Cells, columns: list[str]) -> list[list[str]]:
    """Lay out `cells` as rows under `columns`, with `-` for a missing cell."""
    return [[*key, *(row.get(name, "-") for name in columns)] for key, row in cells.items()]


def distinct(values: Iterable[T]) -> list[T]:
    """The values without repeats, in the order in which they first appear."""
    return list(dict.fromkeys(values))
