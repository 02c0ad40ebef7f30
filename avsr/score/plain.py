"""Tables as text: for the screen, and as Markdown."""

import io
import re
from collections.abc import Sequence

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from avsr.score.tables import Table

SCREEN_WIDTH = 100
_WIDEST_FIGURE = len("(100.0-100.0)")  # a wider column has a long heading, which may wrap
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#]")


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
