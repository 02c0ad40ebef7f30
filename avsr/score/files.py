"""Scoring one Kaldi `text` file against another."""

from pathlib import Path
from typing import NamedTuple

from avsr.console import log
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.score.counts import count, count_word_errors
from avsr.score.scores import Scores, score
from avsr.text.scripts import is_unspaced

LONGEST_UTTERANCE = 200_000  # characters; an alignment takes time by the square of the length
_SAMPLE_CHARACTERS = 50_000


class Transcripts(NamedTuple):
    """Sorted by id, so that the order of a file's lines cannot move an interval."""

    ids: list[str]
    references: list[str]
    hypotheses: list[str]


def score_files(ref: Path, hyp: Path) -> Scores:
    _, references, hypotheses = read_transcripts(ref, hyp)
    step = 1 + sum(map(len, references)) // _SAMPLE_CHARACTERS
    if _case_differs(references[::step], hypotheses[::step]):
        log.warning(
            "%s: many words differ from %s only in case, and count as errors; "
            "put both files in one case if that is not meant",
            hyp,
            ref,
        )
    unspaced = is_unspaced(references[::step])
    return score(count(references, hypotheses, unspaced), unspaced)


def read_transcripts(ref: Path, hyp: Path) -> Transcripts:
    references, hypotheses = read_table(ref), read_table(hyp)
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


def _first(ids: set[str]) -> str:
    return repr(min(ids)) + (f" (and {len(ids) - 1} more)" if len(ids) > 1 else "")


def _case_differs(references: list[str], hypotheses: list[str]) -> bool:
    """Whether case alone makes over a quarter of the word errors."""
    folded = ([text.casefold() for text in texts] for texts in (references, hypotheses))
    errors = count_word_errors(references, hypotheses)[:, 0].sum()
    return bool(count_word_errors(*folded)[:, 0].sum() < 0.75 * errors)
