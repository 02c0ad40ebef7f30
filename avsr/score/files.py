"""Scoring a file of hypotheses against a file of references."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from avsr.console import log
from avsr.errors import UserError
from avsr.files import read_text
from avsr.score.columns import share_ids
from avsr.score.counts import count, count_word_errors
from avsr.score.layouts import Entry, FileLayout, read_entries, read_kaldi, refuse_other_formats
from avsr.score.scores import Scores, score
from avsr.text.scripts import is_unspaced, language_code

LONGEST_UTTERANCE = 200_000  # characters; the time of an alignment is quadratic in the length
_SAMPLE_CHARACTERS = 50_000  # about this much text is used to guess the language and the script


class Transcripts(NamedTuple):
    """Paired references and hypotheses, sorted by id so the bootstrap ignores line order."""

    ids: list[str]
    references: list[str]
    hypotheses: list[str]


def score_files(
    ref: Path | str,
    hyp: Path | str,
    *,
    normalise: bool = False,
    language: str | None = None,
    layout: FileLayout = "auto",
) -> Scores:
    """WER, CER and BLEU of two Kaldi text, trn, CSV or TSV files.

    With `normalise`, case, punctuation and the way that numbers are written do not count. The
    rules are those of `language`, which by default is English if the script is Latin.
    `layout` is the file format: "auto" (detected), "kaldi", or "lines" (no ids; paired in order).
    """
    if language is not None and not normalise:
        raise UserError(f"--language {language}: only applies with --normalise; add that")
    code = language_code(language)
    _, references, hypotheses = read_transcripts(Path(ref), Path(hyp), layout)
    sample = slice(None, None, 1 + sum(map(len, references)) // _SAMPLE_CHARACTERS)
    code = code or _default_language(references[sample])
    if normalise:
        references, hypotheses = _normalised(references, code), _normalised(hypotheses, code)
        if not any(references):
            raise UserError(f"{ref}: no words are left after --normalise; score without it")
    elif _differ_in_writing(references[sample], hypotheses[sample], code):
        log.warning(
            "%s: many words differ from %s only in case, punctuation or the way that numbers are "
            "written, and count as errors; add --normalise if that is not meant",
            hyp,
            ref,
        )
    unspaced = is_unspaced(references[sample])
    return score(count(references, hypotheses, unspaced), unspaced)


def read_transcripts(ref: Path, hyp: Path, layout: FileLayout = "kaldi") -> Transcripts:
    """Read and pair two files, which must have the same ids."""
    read = {"auto": _read_any_layout, "kaldi": _read_kaldi, "lines": _read_lines}[layout]
    references, hypotheses = map(_by_id, read(ref, hyp), (ref, hyp))
    if not any(references.values()):
        raise UserError(f"{ref}: no words to score against; write 'id word word ...' on each line")
    if missing := references.keys() - hypotheses.keys():
        raise UserError(
            f"{hyp}: no line for id {_first(missing)} of {ref}; "
            "add it (an id alone means that nothing was recognised)"
        )
    if extra := hypotheses.keys() - references.keys():
        raise UserError(f"{hyp}: id {_first(extra)} is not in {ref}; remove it, or add it there")
    for path, table in ((ref, references), (hyp, hypotheses)):
        if long := {key for key, text in table.items() if len(text) > LONGEST_UTTERANCE}:
            raise UserError(
                f"{path}: id {_first(long)} has over {LONGEST_UTTERANCE:,} characters; "
                "split it into shorter utterances"
            )
    ids = sorted(references)
    return Transcripts(ids, [references[key] for key in ids], [hypotheses[key] for key in ids])


def _read_kaldi(ref: Path, hyp: Path) -> list[list[Entry]]:
    return [read_kaldi(read_text(path)) for path in (ref, hyp)]


def _read_any_layout(ref: Path, hyp: Path) -> list[list[Entry]]:
    references = read_entries(read_text(ref), ref, "reference")
    hypotheses = read_entries(read_text(hyp), hyp, "hypothesis")
    both = [references.entries, hypotheses.entries]
    if not (references.has_ids or hypotheses.has_ids) and (
        _is_in_data_directory(ref) or share_ids(*([(x.id, x.text) for x in side] for side in both))
    ):
        return both
    for path, own, other in ((ref, references, hypotheses), (hyp, hypotheses, references)):
        if own.has_ids:
            continue
        # First words count as ids if most of them are among the other file's definite ids.
        known = {each.id for each in other.entries} if other.has_ids else set()
        if 2 * sum(each.id in known for each in own.entries) <= len(own.entries):
            first = own.entries[0]
            raise UserError(
                f"{path}:{first.line}: {first.id[:40]!r} does not look like an utterance id; if "
                "neither file has ids, add --layout lines to pair their lines in order, or if "
                "every line starts with one, add --layout kaldi"
            )
    return both


def _is_in_data_directory(path: Path) -> bool:
    return path.name == "text" and path.with_name("utt2spk").is_file()


def _read_lines(ref: Path, hyp: Path) -> list[list[Entry]]:
    """Files without ids. A blank line is an utterance without words."""
    sides = []
    for path in (ref, hyp):
        refuse_other_formats(text := read_text(path), path)
        sides.append([line.strip() for line in text.removesuffix("\n").split("\n")])
    shortest = min(map(len, sides))
    if any(any(lines[shortest:]) for lines in sides):
        raise UserError(
            f"{hyp}: has {len(sides[1])} lines, and {ref} has {len(sides[0])}; give one for each "
            "utterance (a blank line means that nothing was recognised)"
        )
    used = [at for at in range(shortest) if sides[0][at] or sides[1][at]]
    return [[Entry(at + 1, f"line {at + 1}", lines[at]) for at in used] for lines in sides]


def _by_id(entries: list[Entry], path: Path) -> dict[str, str]:
    table = {}
    for line, key, text in entries:
        if key in table:
            raise UserError(f"{path}:{line}: id '{key}' is repeated; keep one line")
        table[key] = text
    return table


def _first(ids: set[str]) -> str:
    return repr(min(ids)) + (f" (and {len(ids) - 1} more)" if len(ids) > 1 else "")


def _default_language(texts: list[str]) -> str:
    letters = "".join(filter(str.isalpha, "".join(texts)))
    return "en" if 2 * len(letters.encode("ascii", "ignore")) >= len(letters) else ""


def _normalised(texts: Iterable[str], language: str) -> list[str]:
    from avsr.text.equivalents import normalise_for_scoring

    return [normalise_for_scoring(text, language) for text in texts]


def _differ_in_writing(references: list[str], hypotheses: list[str], language: str) -> bool:
    """Whether normalising would remove over a tenth of the word errors."""
    if re.fullmatch("[a-z' ]*|[A-Z' ]*", "".join(references + hypotheses)):
        return False
    errors = count_word_errors(references, hypotheses)[:, 0].sum()
    plain = count_word_errors(_normalised(references, language), _normalised(hypotheses, language))
    return bool(plain[:, 0].sum() < 0.9 * errors)
