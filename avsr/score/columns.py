"""Finding the ids and the text in a file of references or hypotheses, by heading or by content."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from avsr.errors import UserError
from avsr.io.tables import Row
from avsr.score.counts import count_word_errors

Role = Literal["reference", "hypothesis"]

# Patterns for a heading in lower case, with only its letters. An earlier pattern is preferred.
_IDS = [
    "(utt|utterance|segment|seg)(id|name)|utt",
    "u?id|key",
    "(audio|wav|video|clip|file|recording|sample)(id|name|file|filename|path|filepath)?|path",
    "name|segment|utterance",
]
_TEXT = "(texts?|transcripts?|transcriptions?|sentences?)"
_OWN_TEXT = {  # headings that are specific to references or to hypotheses
    "reference": f"(refs?|references?|truth|groundtruth|gt|gold|target){_TEXT}?",
    "hypothesis": "(hyps?|hypo|hypothes[ie]s|preds?|predictions?|predicted|asr|output|decoded"
    f"|recogni[sz]ed|whisper){_TEXT}?",
}
_ANY_TEXT = [_TEXT, "words?|wrd|labels?|phrase|caption|utterance"]

_WRITTEN_NUMBER = re.compile(r"\W*\d[\d.,:/]*+(st|nd|rd|th|'?s|am|pm|(-[a-z]+)+)?\W*")
_JOINED_WORDS = re.compile(r"\w[-./]\w|[a-z][A-Z]")
_MANY_LINES = 20  # if this many lines all start with different words, those are probably ids
_SORTED_LINES = 5  # likewise if this many are sorted, which happens by chance once in 120 times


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
    """The columns of the ids and of the text. A table may hold both references and hypotheses."""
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


def has_digit(name: str) -> bool:
    return bool(re.search("[0-9]", name))


def look_like_ids(names: Sequence[str], texts: Sequence[str] = ()) -> bool:
    """Whether `names`, one from each line, are surely ids. `texts` has the rest of each line."""
    if not names or any(" " in name and not re.search(r"\.\w{3,4}$", name) for name in names):
        return False
    if 2 * sum(map(_is_code, names)) > len(names):
        return True
    distinct, words = set(names), " ".join(texts).split()
    if all(re.fullmatch(r"[0-9]{1,18}[.:)]?", name) for name in names):
        if 2 * sum(map(str.isdecimal, words)) > len(words):  # strings of spoken digits
            return len(distinct) >= _MANY_LINES
        return len(distinct) > 1 or int(names[0].rstrip(".:)")) <= 1
    if len(distinct) > 1 and all(len(name) == 1 for name in names):
        is_spelling = 2 * sum(len(word) == 1 for word in words) > len(words)
        if _are_consecutive(set(map(ord, names))) or not (is_spelling or distinct <= set("aAiIoO")):
            return True
    if len(distinct) > 1 and all(map(_JOINED_WORDS.search, names)):
        return True
    return len(distinct) == len(names) >= _MANY_LINES and distinct.isdisjoint(words)


def share_ids(references: Sequence[tuple[str, str]], hypotheses: Sequence[tuple[str, str]]) -> bool:
    """Whether two files together show that their first words, such as `ann`, are ids.

    Each line is given as its first word and the rest. The first words must be distinct, and agree
    between the files in a way that those of sentences hardly would.
    """
    ref, hyp = dict(references), dict(hypotheses)
    if len(ref) < len(references) or len(hyp) < len(hypotheses) or hyp.keys() - ref.keys():
        return False
    if any(not text and len(ref[name].split()) > 2 for name, text in hypotheses):
        return True  # an id alone, which is how Kaldi writes an empty hypothesis
    if len(hyp) >= _MANY_LINES or (len(hyp) >= _SORTED_LINES and list(ref) == sorted(ref)):
        return True
    if len(hyp) < len(ref):
        return False
    texts = list(ref.values())
    errors_by_name = count_word_errors(texts, [hyp[name] for name in ref])[:, 0].sum()
    errors_by_line = count_word_errors(texts, list(hyp.values()))[:, 0].sum()
    return bool(errors_by_name < errors_by_line)


def _is_code(name: str) -> bool:
    """Such as `u1`, `spk_a`, `0007` or `1272-128104-0000`, but not `1999`, `3rd` or `$5`."""
    if re.fullmatch(r"0[0-9]+|[0-9]{5,}", name):
        return True
    # A line of Chinese is one long "word", which may well hold a digit.
    is_text = not name.isascii() and not re.search(r"_|[0-9](\.\w+)?$", name)
    if is_text or name.startswith("(") or _WRITTEN_NUMBER.fullmatch(name):
        return False
    return has_digit(name) or "_" in name


def _are_consecutive(numbers: set[int]) -> bool:
    return 1 < len(numbers) == max(numbers) - min(numbers) + 1
