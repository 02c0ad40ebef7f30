"""`report.html`: the tables, and what went wrong behind each headline figure."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from avsr.data.manifest import Manifest
from avsr.score import confusions, tables
from avsr.score.confusions import Matrix, Pair
from avsr.score.counts import words_of
from avsr.score.files import Transcripts
from avsr.score.pictures import History, crop_strip, training_curves
from avsr.score.results import Result
from avsr.text.visemes import VISEMES

_WORST_UTTERANCES = 6
_COMMONEST_CONFUSIONS = 12


@dataclass(frozen=True)
class Evidence:
    """What one result was computed from."""

    result: Result
    transcripts: Transcripts
    failed: Mapping[str, str]  # id -> cause
    crops: Mapping[str, np.ndarray]


class _Example(NamedTuple):
    id: str
    errors: int
    alignment: list[Pair]
    strip: str | None


class _Analysis(NamedTuple):
    result: Result
    slots: list[Counter[Pair]]
    commonest: list[tuple[Pair, int]]
    letters: Matrix
    visemes: Matrix
    worst: list[_Example]
    failed: Mapping[str, str]


def page(
    tag: str,
    manifest: Manifest,
    results: Sequence[Result],
    headline: Sequence[Evidence],
    histories: Mapping[str, History],
) -> str:
    """`histories` has the training figures of each split."""
    corpus = tables.corpus_name(manifest)
    analyses = [_analyse(evidence, len(manifest.slots)) for evidence in headline]
    environment = Environment(
        loader=PackageLoader("avsr.score"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        tag=tag,
        corpus=corpus,
        synthetic=manifest.synthetic,
        summary=tables.summary_tables(manifest, {tag: results}),
        speakers=tables.speaker_tables(manifest, results),
        breakdowns=_breakdowns(manifest, analyses),
        analyses=analyses,
        curves=[
            training_curves(history, f"{corpus}: training on split {split}")
            for split, history in histories.items()
            if history
        ],
        describe=tables.describe,
        visemes=VISEMES,
        interval=tables.INTERVAL,
    )


def _analyse(evidence: Evidence, slots: int) -> _Analysis:
    ids, references, hypotheses = evidence.transcripts
    alignments = list(map(confusions.align, map(words_of, references), map(words_of, hypotheses)))
    words = Counter(chain.from_iterable(alignments))
    slot_pairs = confusions.by_slot(alignments, slots)
    # Failed clips are listed apart, or they would crowd out the model's own mistakes.
    examples = (
        _Example(key, sum(said != heard for said, heard in alignment), alignment, None)
        for key, alignment in zip(ids, alignments, strict=True)
        if key not in evidence.failed
    )
    worst = heapq.nlargest(_WORST_UTTERANCES, examples, key=lambda example: example.errors)
    return _Analysis(
        evidence.result,
        slot_pairs,
        confusions.mistakes(words).most_common(_COMMONEST_CONFUSIONS),
        confusions.letter_matrix(slot_pairs),
        confusions.viseme_matrix(words),
        [each._replace(strip=_strip(evidence, each.id)) for each in worst if each.errors],
        evidence.failed,
    )


def _strip(evidence: Evidence, key: str) -> str | None:
    if key not in evidence.crops:
        return None
    return crop_strip(evidence.crops[key], evidence.result.synthetic)


def _breakdowns(manifest: Manifest, analyses: Sequence[_Analysis]) -> list[tables.Table]:
    corpus = tables.corpus_name(manifest)
    kinds = tables.table_by_stream(
        f"{corpus}: kinds of word error",
        ["Words", "Substitutions", "Deletions", "Insertions", "Unigram precision (%)"],
        (
            (r, [r.words, r.substitutions, r.deletions, r.insertions, f"{r.unigram_precision:.1f}"])
            for r in (each.result for each in analyses)
        ),
    )
    if not manifest.slots:
        return [kinds]
    slots = tables.table_by_stream(
        f"{corpus}: words substituted or deleted (%), by slot",
        manifest.slots,
        ((each.result, map(_share_wrong, each.slots)) for each in analyses),
    )
    return [kinds, slots]


def _share_wrong(pairs: Counter[Pair]) -> str:
    return f"{100 * confusions.mistakes(pairs).total() / pairs.total():.1f}" if pairs else "-"
