"""Rendering `report.html`: the score tables, the plots and an analysis of the errors."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from avsr.data.manifest import Manifest
from avsr.score import confusions, pictures, summary, tables
from avsr.score.confusions import ConfusionMatrix, Pair
from avsr.score.counts import words_of
from avsr.score.files import Transcripts
from avsr.score.pictures import History
from avsr.score.results import Result, SentenceResult, with_headline_search
from avsr.text.phonemes import VISEMES

_WORST_UTTERANCES = 6
_COMMONEST_CONFUSIONS = 12
_MOST_CONFUSED_WORDS = 50


@dataclass(frozen=True)
class DecodedClips:
    """A result with the transcripts, failed clips and mouth crops that its error analysis needs."""

    result: Result
    transcripts: Transcripts
    failed: Mapping[str, str]  # the ids of the clips that could not be read, with the reasons
    crops: Mapping[str, np.ndarray]


class _Example(NamedTuple):
    id: str
    errors: int
    alignment: list[Pair]
    strip: str | None  # a row of the clip's mouth crops, as a data URI


class _Analysis(NamedTuple):
    result: SentenceResult
    slots: list[Counter[Pair]]  # (reference, hypothesis) counts at each word position, as in GRID
    commonest: list[tuple[Pair, int]]
    letters: ConfusionMatrix
    visemes: ConfusionMatrix
    worst: list[_Example]
    failed: Mapping[str, str]


class _WordAnalysis(NamedTuple):
    result: Result
    commonest: list[tuple[Pair, int]]
    by_word: list[confusions.WordScore]
    matrices: list[str]
    failed: Mapping[str, str]


def page(
    tag: str,
    manifest: Manifest,
    results: Sequence[Result],
    decoded: Sequence[DecodedClips],
    histories: Mapping[str, History],
) -> str:
    """The report's HTML, with an error analysis for each item of `decoded`.

    `tag` names the experiment, and `manifest` describes the corpus. `histories` has the training
    log of each split: a division of the corpus into train, dev and test, with its own model.
    """
    corpus = tables.corpus_name(manifest)
    analyses = [
        _analyse(each.result, each, len(manifest.slots))
        for each in decoded
        if isinstance(each.result, SentenceResult)
    ]
    word_analyses = [_analyse_words(each, corpus) for each in decoded if manifest.task == "words"]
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
        measure=tables.measure(manifest),
        summary=summary.summary_tables(manifest, {tag: results}),
        noise_curves=list(_noise_curves(manifest, results)),
        speakers=summary.speaker_tables(manifest, results),
        missing_face=summary.missing_face_tables(manifest, results),
        breakdowns=_breakdowns(manifest, analyses) if analyses else [],
        analyses=analyses,
        word_analyses=word_analyses,
        curves=[
            pictures.training_curves(history, f"{corpus}: training on split {split}")
            for split, history in histories.items()
            if history
        ],
        describe=tables.describe,
        visemes=VISEMES,
        interval=tables.INTERVAL,
    )


def _noise_curves(manifest: Manifest, results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    """A title and a picture for each test set and noise."""
    undamaged = [each for each in results if not each.damage]
    for (test_set, _), rows in with_headline_search(undamaged).items():
        for noise in tables.distinct(each.condition for each in rows if each.snr is not None):
            shown = [each for each in rows if each.snr is None or each.condition == noise]
            title = (
                f"{tables.corpus_name(manifest)}: {test_set}, {rows[0].utterances} clips, {noise}"
            )
            title += tables.search_phrase(rows)
            yield title, pictures.noise_curves(shown, title, tables.measure(manifest))


def _analyse_words(decoded: DecodedClips, corpus: str) -> _WordAnalysis:
    pairs = confusions.word_pairs(*decoded.transcripts[1:])
    title = f"{corpus}: {tables.describe(decoded.result)}"
    whole = confusions.whole_matrix(pairs)
    matrices = {f"{title}; all {len(whole.labels)} words": whole}
    if len(whole.labels) > pictures.MOST_LABELS:
        part = confusions.most_confused_matrix(pairs, _MOST_CONFUSED_WORDS)
        matrices[f"{title}; the {len(part.labels)} most confused words"] = part
    return _WordAnalysis(
        decoded.result,
        confusions.confused(pairs)[: 2 * _COMMONEST_CONFUSIONS],
        confusions.by_word(pairs),
        [pictures.confusion_picture(each, name) for name, each in matrices.items() if each.rows],
        decoded.failed,
    )


def _analyse(result: SentenceResult, decoded: DecodedClips, slots: int) -> _Analysis:
    ids, references, hypotheses = decoded.transcripts
    refs, hyps = list(map(words_of, references)), list(map(words_of, hypotheses))
    words, errors = confusions.count_pairs(refs, hyps)
    slot_pairs = confusions.by_slot(map(confusions.align, refs, hyps), slots) if slots else []
    # Failed clips are listed apart, or they would crowd out the model's own mistakes.
    rows = (row for row, key in enumerate(ids) if errors[row] and key not in decoded.failed)
    worst = [
        _Example(ids[x], errors[x], confusions.align(refs[x], hyps[x]), _strip(decoded, ids[x]))
        for x in heapq.nlargest(_WORST_UTTERANCES, rows, key=errors.__getitem__)
    ]
    return _Analysis(
        result,
        slot_pairs,
        confusions.mistakes(words).most_common(_COMMONEST_CONFUSIONS),
        confusions.letter_matrix(slot_pairs),
        confusions.viseme_matrix(words),
        worst,
        decoded.failed,
    )


def _strip(decoded: DecodedClips, key: str) -> str | None:
    if key not in decoded.crops:
        return None
    return pictures.crop_strip(decoded.crops[key], decoded.result.synthetic)


def _breakdowns(manifest: Manifest, analyses: Sequence[_Analysis]) -> list[tables.Table]:
    corpus = tables.corpus_name(manifest)
    kinds = _table_by_stream(
        f"{corpus}: kinds of word error",
        ["Words", "Substitutions", "Deletions", "Insertions", "Unigram precision (%)"],
        (
            (r, [r.words, r.substitutions, r.deletions, r.insertions, f"{r.unigram_precision:.1f}"])
            for r in (each.result for each in analyses)
        ),
    )
    if not manifest.slots:
        return [kinds]
    slots = _table_by_stream(
        f"{corpus}: words substituted or deleted (%), by slot",
        manifest.slots,
        ((each.result, map(_share_wrong, each.slots)) for each in analyses),
    )
    return [kinds, slots]


def _table_by_stream(
    title: str, figures: list[str], rows: Iterable[tuple[Result, Iterable[object]]]
) -> tables.Table:
    """A table with one row for each (result, figures) pair."""
    labels = ["Protocol", "Streams", "Noise", "Search"]
    cells = [
        [
            each.test_set,
            tables.STREAMS[each.streams],
            str(each.test_condition),
            each.search,
            *map(str, values),
        ]
        for each, values in rows
    ]
    return tables.Table(title, labels, figures, cells)


def _share_wrong(pairs: Counter[Pair]) -> str:
    return f"{100 * confusions.mistakes(pairs).total() / pairs.total():.1f}" if pairs else "-"
