"""Finding the columns of ids and of text in a table of references or hypotheses."""

import re
from pathlib import Path
from typing import Literal

from avsr.errors import UserError
from avsr.io.tables import Row

Role = Literal["reference", "hypothesis"]

# Patterns for a heading in lower case, with only its letters. An earlier pattern is preferred.
_IDS = [
    "(utt|utterance|segment|seg)(id|name)|utt",
    "u?id|key",
    "(audio|wav|video|clip|file|recording|sample)(id|name|file|filename|path|filepath)?|path",
    "name|segment|utterance",
]
_TEXT = "(texts?|transcripts?|transcriptions?|sentences?)"
_OWN_TEXT = {
    "reference": f"(refs?|references?|truth|groundtruth|gt|gold|target){_TEXT}?",
    "hypothesis": "(hyps?|hypo|hypothes[ie]s|preds?|predictions?|predicted|asr|output|decoded"
    f"|recogni[sz]ed|whisper){_TEXT}?",
}
_ANY_TEXT = [_TEXT, "words?|wrd|labels?|phrase|caption|utterance"]


def is_heading(row: Row) -> bool:
    """Whether the row names columns. On the first line of a file, one known name is enough."""
    if re.match(r"\S*[0-9]", row.cells[0]):  # an id, whose words may happen to be such names
        return False
    return names_id_and_text(row) or (row.line == 1 and (_names_text(row) or _names_id(row)))


def names_id_and_text(row: Row) -> bool:
    """Whether the row names both a column of ids and a column of text."""
    return _names_id(row) and (_names_text(row) or bool(_matching(row, _ANY_TEXT[1])))


def _names_id(row: Row) -> bool:
    return len(row.cells) > 1 and any(_matching(row, pattern) for pattern in _IDS)


def _names_text(row: Row) -> bool:
    return any(_matching(row, pattern) for pattern in (_TEXT, *_OWN_TEXT.values()))


def choose_columns(heading: Row, role: Role, path: Path) -> tuple[int, int]:
    """The columns of the ids and of the text. One table may hold both sides of a score."""
    named = {at for at, cell in enumerate(heading.cells) if cell}
    where = f"{path}:{heading.line}"
    texts = _best(heading, [_OWN_TEXT[role], *_ANY_TEXT], named)
    ids = _best(heading, _IDS, named - set(texts))
    if len(named) == 2 and not ids and not texts:  # such as hypotheses given as the references
        texts = _best(heading, list(_OWN_TEXT.values()), named)
    if len(named) == 2 and bool(ids) != bool(texts):
        other = list(named - {*ids, *texts})
        ids, texts = ids or other, texts or other
    for name, columns in (("text", texts), ("id", ids)):
        if not columns:
            raise UserError(f"{where}: no column is headed '{name}'; add one, or rename one")
    if len(texts) > 1:
        names = " and ".join(f"'{heading.cells[at]}'" for at in texts)
        raise UserError(f"{where}: {names} may each hold the text; head only one '{role}'")
    return ids[0], texts[0]


def _best(heading: Row, patterns: list[str], among: set[int]) -> list[int]:
    found = (sorted(among & _matching(heading, pattern)) for pattern in patterns)
    return next(filter(None, found), [])


def _matching(row: Row, pattern: str) -> set[int]:
    keys = (re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells)
    return {at for at, key in enumerate(keys) if re.fullmatch(pattern, key)}
