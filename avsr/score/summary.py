"""The main tables of a report: the headline scores, published results and scores by speaker."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from avsr.data.manifest import Manifest
from avsr.score import robustness, tables
from avsr.score.accuracy import TOPS
from avsr.score.results import Result, WordResult, headline, with_headline_search
from avsr.score.scores import format_interval
from avsr.score.tables import INTERVAL, STREAMS, Cells, Table, Tagged, distinct, rows_of

_SCORES = {
    "sentences": {"cer": "CER", "wer": "WER", "bleu": "BLEU"},
    "words": {f"top{top}": f"Top-{top}" for top in TOPS},
}
_PROTOCOLS = {
    "unseen": "Unseen: the test speakers are left out of the corpus's training set.",
    "overlapped": "Overlapped: the test speakers are in the training set too, with other clips.",
}


def summary_tables(
    manifest: Manifest, experiments: Mapping[str, Sequence[Result]], brief: bool = False
) -> list[Table]:
    """The headline, published and robustness tables of one or more experiments, by tag.

    `brief` leaves out details, so that the tables fit a terminal.
    """
    tagged = [(tag, result) for tag, results in experiments.items() for result in results]
    first = [(tag, each) for tag, results in experiments.items() for each in headline(results)]
    searches = {(tag, each.test_set, each.search) for tag, each in first}
    main = [(tag, each) for tag, each in tagged if (tag, each.test_set, each.search) in searches]
    return [
        _headline_table(manifest, first, brief),
        *_published_tables(manifest, distinct(result.protocol for _, result in first)),
        *robustness.noise_tables(manifest, tagged),
        *robustness.damage_tables(manifest, tagged),
        *robustness.gain_tables(manifest, main),
        *robustness.verdict_counts(manifest, main),
        *([] if brief else robustness.verdict_tables(manifest, tagged)),
    ]


def speaker_tables(manifest: Manifest, results: Sequence[Result]) -> list[Table]:
    """For each test set, a table of each speaker's main score at each noise level."""
    found, subject = [], f"{tables.corpus_name(manifest)}: {tables.measure(manifest)} (%)"
    undamaged = [each for each in results if not each.damage]
    for (test_set, search), chosen in with_headline_search(undamaged).items():
        cells: Cells = defaultdict(dict)
        for speaker in chosen[0].by_speaker:
            for result in chosen:
                own = result.by_speaker[speaker]
                row = cells[speaker, STREAMS[result.streams]]
                row.setdefault("Clips", str(own.utterances))
                row.setdefault("Failed", str(own.failed))
                row[tables.noise_level(result)] = (
                    f"{getattr(own, tables.measure_key(manifest)):.2f}"
                )
        title = f"{subject} by speaker, {test_set}, {search} search"
        figures = ["Clips", "Failed", *tables.noise_levels(chosen)]
        found.append(Table(title, ["Speaker", "Streams"], figures, rows_of(cells, figures)))
    return found


def _headline_table(manifest: Manifest, tagged: Tagged, brief: bool) -> Table:
    # Where each model has one search, a note says which, since a column would crowd the screen.
    searches = distinct((tag, result.search) for tag, result in tagged)
    noted = len(dict(searches)) == len(searches) and len(set(dict(searches).values())) > 1
    labels, label_cells = tables.row_labels(tagged, without=["Search"] if noted else [])
    results, words = [result for _, result in tagged], manifest.task == "words"
    figures = ["Clips", "Failed"]
    rows = [[*label_cells(tag, x), str(x.utterances), str(x.failed)] for tag, x in tagged]
    scores = {"cer": "CER"} if manifest.unspaced and not words else _SCORES[manifest.task]
    for key, heading in scores.items():
        if any(getattr(result, key) is not None for result in results):
            columns = 1 if brief and words and key != "top1" else 2
            figures += [heading, INTERVAL][:columns]
            for row, result in zip(rows, results, strict=True):
                row += _score_cells(result, key)[:columns]
    subject = "accuracy" if words else "CER" if manifest.unspaced else "CER, WER and BLEU"
    title = f"{tables.corpus_name(manifest)}: {subject} (%)"
    if "Noise" not in labels:
        title += f", {tables.noise_level(results[0])}"
    notes = [f"Search of {tag}: {search}." for tag, search in searches if noted]
    if not brief:
        notes += filter(None, map(_PROTOCOLS.get, distinct(each.protocol for each in results)))
    notes += _caveats(results)
    return Table(title + tables.search_phrase(results), labels, figures, rows, notes)


def _score_cells(result: Result, key: str) -> list[str]:
    if (rate := getattr(result, key)) is None:
        return ["-", ""]
    return [f"{rate:.1f}", format_interval(getattr(result, f"{key}_interval"), 1)]


def _caveats(results: Sequence[Result]) -> list[str]:
    notes = []
    if results[0].synthetic:
        notes.append("SYNTHETIC data: these figures say nothing about real faces or voices.")
    protocols = defaultdict(list)
    for note, comparable, protocol in distinct((r.note, r.comparable, r.test_set) for r in results):
        protocols[note, comparable].append(protocol)
    for (note, comparable), names in protocols.items():
        verdict = "comparable" if comparable else "NOT comparable"
        subject = f"Protocols {' and '.join(names)}" if len(names) > 1 else f"Protocol {names[0]}"
        notes.append(f"{subject}: {verdict} with published figures. {note}")
    if any(result.failed for result in results):
        words = isinstance(results[0], WordResult)
        outcome = "they count as wrong" if words else "all their words count as deletions"
        notes.append(f"Failed clips could not be read; {outcome}.")
    return notes


def _published_tables(manifest: Manifest, protocols: list[str]) -> list[Table]:
    scores = {"top1": "top-1"} if manifest.task == "words" else _SCORES["sentences"]
    protocols = [name for name in protocols if name in {x.protocol for x in manifest.published}]
    cells: Cells = defaultdict(dict)
    for each in manifest.published:
        if each.protocol in protocols and not manifest.synthetic:
            rates = (getattr(each, key) for key in scores)
            shown = ("-" if rate is None else f"{rate:.1f}" for rate in rates)
            cells[each.system, STREAMS[each.streams]][each.protocol] = " / ".join(shown)
    if not cells:
        return []
    title = f"Published on {manifest.corpus}: {' / '.join(scores.values())} (%)"
    notes = [manifest.published_note] if manifest.published_note else []
    return [Table(title, ["System", "Streams"], protocols, rows_of(cells, protocols), notes)]
