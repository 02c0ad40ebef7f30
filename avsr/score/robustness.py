"""Tables of scores in noise and under corruption, and of the benefit of audio-visual fusion."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from avsr.data.manifest import Manifest
from avsr.score import tables
from avsr.score.results import Result
from avsr.score.tables import STREAMS, Cells, Table, Tagged, corpus_name, measure, rows_of

_LEVELS_A_TABLE = 4  # so that it fits the screen
_WORSE_NAMED = 6
_VERDICTS = ("better", "no different", "worse")


def noise_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Tables of the main score at each noise level."""
    shown = [(tag, each) for tag, each in tagged if not each.damage]
    if manifest.task == "words" and len({(each.search, each.snr) for _, each in shown}) == 1:
        return []  # the headline table already has every figure
    repeated = any(each.streams == "v" and each.snr is not None for _, each in shown)
    notes = ["Noise cannot touch video alone, so its clean figure is repeated."] if repeated else []
    return _by_noise(manifest, "by noise", shown, notes)


def damage_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Tables of the main score under each corruption, at each noise level."""
    shown = [
        (tag, each)
        for tag, each in tagged
        if each.test_condition.affecting_view(each.streams).damage
    ]
    tags = tables.distinct(tag for tag, _ in shown)
    sets = tables.distinct(each.test_set for _, each in shown)
    shown.sort(key=lambda row: (tags.index(row[0]), sets.index(row[1].test_set), row[1].damage))
    note = "A stream that the damage cannot change is left out."
    return _by_noise(manifest, "with damage", shown, [note])


def _title(manifest: Manifest, subject: str, tagged: Tagged) -> str:
    return f"{corpus_name(manifest)}: {subject}{tables.search_phrase(each for _, each in tagged)}"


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
        levels[at : at + _LEVELS_A_TABLE]
        for levels in map(tables.noise_levels, by_noise.values())
        for at in range(0, len(levels), _LEVELS_A_TABLE)
    ] or [[]]
    return [clean + first, *others]


def gain_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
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


def verdict_counts(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """Count the conditions in which fusion is better or worse than the better single modality."""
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
        more = f" and {len(names) - _WORSE_NAMED} more" if len(names) > _WORSE_NAMED else ""
        notes.append(f"Worse ({', '.join(key)}): {', '.join(names[:_WORSE_NAMED])}{more}.")
    title = _title(manifest, "both streams against the better one", compared)
    return [Table(title, labels, [name.capitalize() for name in _VERDICTS], rows, notes)]


def verdict_tables(manifest: Manifest, tagged: Tagged) -> list[Table]:
    """The paired test of fusion against the better single modality, for every condition."""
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
