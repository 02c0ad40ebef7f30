"""The tables of a report: the main scores, and scores by noise, corruption, speaker and clip.

A `Result` scores one test set (its "protocol") with one input modality ("streams"), noise level,
other corruption ("damage") and search. A tag names an experiment, and a `Manifest` describes the
corpus. The headline results are one for each test set and modality, normally on clean input.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from avsr.data.manifest import Manifest
from avsr.score import tables
from avsr.score.results import Result, SentenceResult, WordResult, headline, with_headline_search
from avsr.score.scores import TOPS, format_interval
from avsr.score.tables import (
    INTERVAL,
    STREAMS,
    Cells,
    Table,
    Tagged,
    corpus_name,
    distinct,
    measure,
    rows_of,
)

_SCORES = {
    "sentences": {"cer": "CER", "wer": "WER", "bleu": "BLEU"},
    "words": {f"top{top}": f"Top-{top}" for top in TOPS},
}
_PROTOCOLS = {
    "unseen": "Unseen: the test speakers are left out of the corpus's training set.",
    "overlapped": "Overlapped: the test speakers are in the training set too, with other clips.",
}
_NOISE_LEVELS_PER_TABLE = 4  # so that a table fits the screen
_MAX_WORSE = 6  # conditions that a note lists in which audio-visual input is worse
_VERDICTS = ("better", "no different", "worse")
_MAX_CLIPS = 20  # listed for each test set; results.json has them all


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
        *_noise_tables(manifest, tagged),
        *_damage_tables(manifest, tagged),
        *_gain_tables(manifest, main),
        *_verdict_counts(manifest, main),
        *([] if brief else _verdict_tables(manifest, tagged)),
    ]


def speaker_tables(manifest: Manifest, results: Sequence[Result]) -> list[Table]:
    """For each test set, a table of each speaker's main score at each noise level."""
    key = tables.measure_key(manifest)
    found, subject = [], f"{corpus_name(manifest)}: {measure(manifest)} (%)"
    undamaged = [each for each in results if not each.damage]
    for (test_set, search), chosen in with_headline_search(undamaged).items():
        cells: Cells = defaultdict(dict)
        for speaker in chosen[0].by_speaker:
            for result in chosen:
                own = result.by_speaker[speaker]
                row = cells[speaker, STREAMS[result.streams]]
                row.setdefault("Clips", str(own.utterances))
                row.setdefault("Failed", str(own.failed))
                row[tables.noise_level(result)] = f"{getattr(own, key):.2f}"
        title = f"{subject} by speaker, {test_set}, {search} search"
        figures = ["Clips", "Failed", *tables.noise_levels(chosen)]
        found.append(Table(title, ["Speaker", "Streams"], figures, rows_of(cells, figures)))
    return found


def missing_face_tables(manifest: Manifest, results: Sequence[Result]) -> list[Table]:
    """For each test set, a table of the clips that have frames without a face, if there are any."""
    by_set = defaultdict(list)
    for result in headline(results):
        if result.missing_face:
            by_set[result.test_set].append(result)
    return [_missing_face_table(manifest, own) for own in by_set.values()]


def _missing_face_table(manifest: Manifest, results: Sequence[Result]) -> Table:
    """`results` are the rows of one test set that read the video. Each gets a column of errors."""
    first = results[0]
    cells: Cells = defaultdict(dict)
    figures, shares = ["Frames without a face"], []
    for result in results:
        figures.append(f"Errors ({STREAMS[result.streams]})")
        for clip in sorted(result.missing_face, key=lambda x: (-x.errors, -x.frames_without_face)):
            cells[clip.id,][figures[0]] = f"{clip.frames_without_face} of {clip.frames}"
            cells[clip.id,][figures[-1]] = f"{clip.errors} of {clip.reference_length}"
        errors = sum(clip.errors for clip in result.missing_face)
        unit, total = "word", result.errors
        if isinstance(result, SentenceResult) and result.unspaced:
            unit, total = "character", result.character_errors
        shares.append(f"{errors} of {total} ({STREAMS[result.streams]})")
    notes = [
        f"In {len(cells)} of the {first.utterances} clips the video is damaged or the face is "
        "hidden for a time. They are scored like the others, and their share of all the "
        f"{unit} errors is {' and '.join(shares)}."
    ]
    if len(cells) > _MAX_CLIPS:
        notes.append(f"The {_MAX_CLIPS} with the most errors are shown; results.json has all.")
    title = (
        f"{corpus_name(manifest)}: test clips with frames that show no face, {first.test_set}, "
        f"{first.test_condition}"
    )
    return Table(title, ["Clip"], figures, rows_of(cells, figures)[:_MAX_CLIPS], notes)


def _headline_table(manifest: Manifest, tagged: Tagged, brief: bool) -> Table:
    # Where each model has one search, a note says which, since a column would crowd the screen.
    searches = distinct((tag, result.search) for tag, result in tagged)
    search_in_note = len(dict(searches)) == len(searches) and len(set(dict(searches).values())) > 1
    labels, label_cells = tables.row_labels(tagged, without=["Search"] if search_in_note else [])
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
    title = f"{corpus_name(manifest)}: {subject} (%)"
    if "Noise" not in labels:
        title += f", {tables.noise_level(results[0])}"
    notes = [f"Search of {tag}: {search}." for tag, search in searches if search_in_note]
    if not brief:
        notes += filter(None, map(_PROTOCOLS.get, distinct(each.protocol for each in results)))
    notes += _caveats(results)
    if brief and (clips := {clip.id for result in results for clip in result.missing_face}):
        notes.append(f"Test clips with frames that show no face: {len(clips)}. See RESULTS.md.")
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


def _noise_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Tables of the main score at each noise level."""
    shown = [(tag, each) for tag, each in tagged if not each.damage]
    if manifest.task == "words" and len({(each.search, each.snr) for _, each in shown}) == 1:
        return []  # the headline table already has every figure
    repeated = any(each.streams == "v" and each.snr is not None for _, each in shown)
    notes = ["Noise cannot touch video alone, so its clean figure is repeated."] if repeated else []
    return _by_noise(manifest, "by noise", shown, notes)


def _damage_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Tables of the main score under each corruption, at each noise level."""
    shown = [
        (tag, each)
        for tag, each in tagged
        if each.test_condition.affecting_view(each.streams).damage
    ]
    tags = distinct(tag for tag, _ in shown)
    sets = distinct(each.test_set for _, each in shown)
    shown.sort(key=lambda row: (tags.index(row[0]), sets.index(row[1].test_set), row[1].damage))
    note = "A stream that the damage cannot change is left out."
    return _by_noise(manifest, "with damage", shown, [note])


def _title(manifest: Manifest, subject: str, tagged: Tagged) -> str:
    return f"{corpus_name(manifest)}: {subject}{tables.search_phrase([each for _, each in tagged])}"


def _by_noise(manifest: Manifest, subject: str, tagged: Tagged, notes: list[str]) -> list[Table]:
    if not tagged:
        return []
    labels, label_cells = tables.row_labels(tagged, without=["Noise"])
    cells: Cells = defaultdict(dict)
    for tag, result in tagged:
        cells[label_cells(tag, result)][tables.noise_level(result)] = f"{result.rate:.1f}"
    title = _title(manifest, f"{measure(manifest)} (%) {subject}", tagged)
    parts = _columns([result for _, result in tagged])
    return [
        Table(title, labels, part, rows_of(cells, part), notes if part is parts[-1] else [])
        for part in parts
    ]


def _columns(results: Sequence[Result]) -> list[list[str]]:
    """Divide the noise levels among tables that fit the screen. Clean audio comes first."""
    by_noise = defaultdict(list)
    for result in sorted(results, key=lambda each: each.test_condition._replace(damage=None).order):
        by_noise[result.test_condition.noise].append(result)
    clean = tables.noise_levels(by_noise.pop(None, []))
    first, *others = [
        levels[at : at + _NOISE_LEVELS_PER_TABLE]
        for levels in map(tables.noise_levels, by_noise.values())
        for at in range(0, len(levels), _NOISE_LEVELS_PER_TABLE)
    ] or [[]]
    return [clean + first, *others]


def _gain_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """The table of SNR gains from lip reading. There is none if only one SNR was decoded."""
    shown = [(tag, each) for tag, each in tagged if each.lip_gain]
    snrs = sorted({each.snr or 0 for _, each in shown}, reverse=True)
    if len(snrs) < 2:
        return []
    labels, label_cells = tables.row_labels(shown, without=["Streams", "Noise"])
    cells: Cells = defaultdict(dict)
    for tag, each in shown:
        cells[*label_cells(tag, each), each.condition][f"at {each.snr:g} dB"] = str(each.lip_gain)
    levels = [f"at {snr:g} dB" for snr in snrs]
    title = _title(manifest, "gain from lips (dB)", shown)
    notes = [
        f"How much louder the noise can be before both streams together reach the "
        f"{measure(manifest)} that audio alone has at that SNR."
    ]
    if any(each.lip_gain and each.lip_gain.bound for _, each in shown):
        notes.append(
            "Positive or negative: that point lies beyond the decoded SNRs, so the size of the "
            "gain is not known. Decode more levels with --snr to measure it."
        )
    return [Table(title, [*labels, "Noise"], levels, rows_of(cells, levels), notes)]


def _verdict_counts(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Count the conditions in which audio-visual input beats or trails the better modality."""
    compared = [(tag, each) for tag, each in tagged if each.against_better_stream]
    if not compared:
        return []
    labels, label_cells = tables.row_labels(compared, without=["Damage", "Streams", "Noise"])
    counts: Mapping[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    worse = defaultdict(list)
    for tag, each in compared:
        if against := each.against_better_stream:
            counts[label_cells(tag, each)][against.verdict] += 1
            if against.verdict == "worse":
                worse[label_cells(tag, each)].append(str(each.test_condition))
    rows = [[*key, *(str(row[name]) for name in _VERDICTS)] for key, row in counts.items()]
    notes = ["Numbers of conditions, by a paired bootstrap at 95%."]
    for key, names in worse.items():
        more = f" and {len(names) - _MAX_WORSE} more" if len(names) > _MAX_WORSE else ""
        notes.append(f"Worse ({', '.join(key)}): {', '.join(names[:_MAX_WORSE])}{more}.")
    title = _title(manifest, "both streams against the better one", compared)
    return [Table(title, labels, [name.capitalize() for name in _VERDICTS], rows, notes)]


def _verdict_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """For each condition, a paired test of audio-visual input against the better modality."""
    compared = [(tag, each) for tag, each in tagged if each.against_better_stream]
    if not compared:
        return []
    labels, label_cells = tables.row_labels(compared, without=["Damage", "Streams", "Noise"])
    rows = [
        [
            *label_cells(tag, each),
            str(each.test_condition),
            STREAMS[against.streams],
            f"{each.rate - against.difference:z.2f}",
            f"{each.rate:.2f}",
            *tables.difference_cells(against),
        ]
        for tag, each in compared
        if (against := each.against_better_stream)
    ]
    subject = f"{measure(manifest)} (%) of both streams and of the better one"
    title = _title(manifest, subject, compared)
    labels += ["Condition", "Better stream"]
    return [Table(title, labels, ["Alone", "Both", *tables.DIFFERENCE], rows)]
