import csv
import io
import random

import pytest

from avsr.errors import UserError
from avsr.io.tables import DELIMITERS, Row, find_delimiter, read_rows


def cells_of(text, delimiter):
    return [row.cells for row in read_rows(text, delimiter, "table")]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_the_delimiter_is_the_one_that_gives_the_headings(delimiter):
    text = f'Clips, May; second half\n\n"id"{delimiter} text\nu1{delimiter}a, b; c\n'
    found = find_delimiter(text, lambda row: "text" in row.cells)
    assert found == (delimiter, Row(3, ["id", "text"]))
    assert find_delimiter(text, lambda row: "path" in row.cells) is None


def test_rows_know_their_lines():
    text = 'id,text\n\nu1,"a\nb"\n,\nu2, "c, d" \n'
    assert list(read_rows(text, ",", "table", first_line=2)) == [
        Row(3, ["u1", "a\nb"]),
        Row(6, ["u2", "c, d"]),
    ]


@pytest.mark.parametrize(
    "texts",
    [['"a b', "c d"], ['"a b', 'c d"'], ['"a b', '"c d'], ['"a" b', 'c "d"'], ['"', 'a 5" disk']],
)
def test_a_lone_quotation_mark_in_a_tsv_is_text(texts):
    text = "".join(f'"u{at}"\t{each}\t2\n' for at, each in enumerate(texts))
    assert cells_of(text, "\t") == [["u0", texts[0], "2"], ["u1", texts[1], "2"]]


@pytest.mark.parametrize("rest", ["u3,d\n", 'u3,"d"\n', ""])
def test_an_unclosed_quote_in_a_csv_is_refused_with_its_line(rest):
    with pytest.raises(UserError, match=r"table:2: a quote .* is never closed"):
        cells_of('u1,a\nu2,"b c\n' + rest, ",")


def test_a_cell_may_be_long():
    assert cells_of("u1," + "a" * 300_000, ",") == [["u1", "a" * 300_000]]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_whatever_the_csv_module_writes_is_read_back(delimiter):
    rng = random.Random(0)
    rows = [
        ["a" + "".join(rng.choices('b ",;|\n', k=rng.randrange(6))) + '"' for _ in range(3)]
        for _ in range(200)
    ]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    assert cells_of(file.getvalue(), delimiter) == rows
