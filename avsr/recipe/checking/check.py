"""Checking a corpus for unreadable clips, missing faces, bad text and train/test leakage.

A "set" is train, dev or test. An "unseen" speaker is a test speaker who must not occur in training.
"""

import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.custom.clip import Fault, Faults
from avsr.corpora.custom.collection import Entry, too_many_letters
from avsr.corpora.custom.comparison import SpeakerFaces, compare
from avsr.corpora.custom.copies import Copy, sources
from avsr.errors import UserError
from avsr.io.out_folder import check_outside
from avsr.io.outputs import check_free
from avsr.recipe.checking import characters
from avsr.recipe.checking.faces import FaceCheck, check_faces
from avsr.recipe.checking.listing import Listing, read_listing
from avsr.recipe.contact_sheet import write_contact_sheet
from avsr.score.tables import Table, screen

_SHEET = "avsr_check.png"
_SHEET_CANDIDATES = 200
_LISTED = 20  # problems of each kind that the report shows
_COMPARED_SPEAKERS = 200  # whose faces are compared with all others, if no sets are defined


def check(
    data: Path, sheet: Path | None, language: str, every: bool, jobs: int | None, overwrite: bool
) -> tuple[str, int]:
    """Check the corpus at `data`, and return the report and the number of problems.

    A picture of sample mouth crops is written to `sheet`. With `every`, all problems are listed.
    """
    if not data.exists():
        raise UserError(f"{data}: no such file or folder; check the path")
    sheet, faults = _sheet_path(sheet, data, overwrite), Faults()
    corpus = read_listing(data, language, faults, jobs)
    clips = [each.utterance for each in corpus.entries]
    shuffled = sorted(clips, key=lambda each: zlib.crc32(each.id.encode()))
    shown = [*shuffled[:_SHEET_CANDIDATES], *{each.speaker: each for each in shuffled}.values()]
    checks = check_faces(clips, {each.id for each in shown[: 2 * _SHEET_CANDIDATES]}, jobs)
    notes = _check_clips(corpus.entries, checks, faults)
    faults[Fault.CHARACTER] += _unknown_characters(corpus)
    comparison = compare(corpus.entries, None, jobs)
    for fault, case in _copies_and_leaks(corpus, comparison.copies):
        faults[fault].append(case)
    faults[Fault.SAME_FACE] += _test_faces_in_training(corpus, comparison.faces)
    if not corpus.splits:
        notes += _lookalike_speakers(corpus.entries, comparison.faces)

    lines = [f"{data}: {corpus.form}", "", screen([_hours_table(corpus.entries, checks)]), ""]
    found = {fault.value: list(dict.fromkeys(faults[fault])) for fault in Fault}
    for title, cases in {**found, "warnings": notes}.items():
        if cases:
            listed = cases if every else cases[:_LISTED]
            more = [f"and {len(cases) - len(listed)} more; --all lists them"] * (listed != cases)
            lines += [f"{title.capitalize()}: {len(cases)}", *(f"  {x}" for x in listed + more), ""]
    if mouths := {key: result.shown for key, result in checks.items() if result.shown is not None}:
        write_contact_sheet(sheet, mouths, clips)
        lines.append(f"A sample of the crops: {sheet}")
    count = sum(map(len, found.values()))
    return "\n".join([*lines, f"Problems found: {count}" if count else "No problems found."]), count


def _sheet_path(sheet: Path | None, data: Path, overwrite: bool = False) -> Path:
    """Choose the contact sheet's path, which is never inside the data."""
    if sheet is None:
        own = data.parent if data.is_file() else data  # a table file is beside its videos
        inside = Path.cwd().is_relative_to(own.resolve())
        return Path(tempfile.mkdtemp(prefix="avsr_") if inside else "", _SHEET)
    path = sheet if sheet.suffix.lower() == ".png" else sheet / _SHEET
    check_outside(path, data)
    check_free(path, overwrite or path.name == _SHEET)
    return path


def _check_clips(entries: list[Entry], checks: dict[str, FaceCheck], faults: Faults) -> list[str]:
    """Add each clip's problems to `faults`, and return warnings, which do not count as problems."""
    notes: list[str] = []
    for utterance, clip, recording, seconds in entries:
        result = checks[utterance.id]
        where = clip.origin if utterance.segment else utterance.video
        if failure := recording.failure or result.failure:
            faults[Fault.UNREADABLE].append(failure)
        elif not result.frames:
            faults[Fault.OUTSIDE].append(f"{where}: has no frames; correct its times")
        elif 2 * result.faces < result.frames:
            faults[Fault.NO_FACE].append(
                f"{where}: a face is seen in {result.faces} of {result.frames} frames; remove it"
            )
        if result.doubt:
            faults[Fault.SPEAKING_FACE].append(
                f"{where}: {result.doubt}; check its times, or crop the video to the speaker"
            )
        if cause := too_many_letters(utterance.text, seconds):
            faults[Fault.LONG_TEXT].append(f"{clip.origin}: {cause}")
        for warning in (*result.warnings, *recording.warnings):
            cause = warning.removeprefix(str(utterance.video))
            broken = "truncated" in cause or "damaged" in cause
            (faults[Fault.UNREADABLE] if broken else notes).append(warning)
    if silent := [
        x.clip.video for x in entries if not (x.recording.audible or x.recording.failure)
    ]:
        notes.append(f"{len(silent)} clips have no sound (the first is {silent[0]})")
    return list(dict.fromkeys(notes))


def _unknown_characters(corpus: Listing) -> Iterator[str]:
    def texts(set_by_id: dict[str, str], *names: str) -> dict[str, str]:
        own = (x for x in corpus.entries if set_by_id.get(x.utterance.id, "") in names)
        return {each.clip.origin: each.utterance.text for each in own}

    yield from characters.foreign_characters(texts({}, ""))
    for set_by_id in corpus.splits:
        if training := texts(set_by_id, "train"):
            yield from characters.missing_from_training(texts(set_by_id, "dev", "test"), training)


def _test_faces_in_training(corpus: Listing, faces: SpeakerFaces) -> Iterator[str]:
    """Speakers who are tested as unseen, though their face is in the training or dev clips."""
    for set_by_id, unseen in zip(corpus.splits, corpus.unseen, strict=True):
        clips = (each.utterance for each in corpus.entries)
        trained = {each.speaker for each in clips if set_by_id.get(each.id, "test") != "test"}
        for speaker in sorted(unseen):
            if other := next(faces.lookalikes(speaker, trained), None):
                yield (
                    f"{speaker}: is tested as unseen, but a face in those clips looks like one in "
                    f"the clips of {other}; if they are one person, give them one name"
                )


def _lookalike_speakers(entries: list[Entry], faces: SpeakerFaces) -> Iterator[str]:
    clips = Counter(each.utterance.speaker for each in entries)
    for speaker in sorted(clips, key=clips.__getitem__)[:_COMPARED_SPEAKERS]:
        if other := next(faces.lookalikes(speaker, clips), None):
            yield f"{speaker} will not count as unseen: a face is also in the clips of {other}"


def _copies_and_leaks(corpus: Listing, copies: Sequence[Copy]) -> Iterator[tuple[Fault, str]]:
    """Report copied clips, and any clip, recording or copy that is in two sets."""
    origins = {each.utterance.id: each.clip.origin for each in corpus.entries}
    alike = [(first.utterance.id, second.utterance.id) for first, second in copies]
    for first, second in alike if not corpus.splits else ():
        yield Fault.COPY, f"{origins[second]}: looks like a copy of {origins[first]}; keep one"
    related = [] if corpus.shares_recordings else sources(corpus.entries)
    groups = [*([each.utterance.id for each in source] for source in related), *alike]
    for set_by_id in corpus.splits:
        for key, set_name in set_by_id.items():
            if " " in set_name:
                yield Fault.LEAK, f"{origins[key]}: is in {set_name}; keep it in one"
        for group in groups:
            sets = {set_by_id[key]: key for key in reversed(group) if key in set_by_id}
            if len(sets) > 1:
                (set_name, key), (other_set, other), *_ = sorted(sets.items())
                yield (
                    Fault.LEAK,
                    f"{origins[key]} ({set_name}): is from the same recording as {origins[other]} "
                    f"({other_set}); keep it in one",
                )


def _hours_table(entries: list[Entry], checks: dict[str, FaceCheck]) -> Table:
    clips, frames = Counter[str](), Counter[str]()
    for utterance, *_ in entries:
        clips[utterance.speaker] += 1
        frames[utterance.speaker] += checks[utterance.id].frames
    rows = [(name, clips[name], frames[name]) for name, _ in frames.most_common()]
    rows.append(("(all)", clips.total(), frames.total()))
    cells = [[x, str(n), f"{t / FPS / 3600:.3f}", f"{t / FPS / 60:.1f}"] for x, n, t in rows]
    return Table("Hours by speaker", ["Speaker"], ["Clips", "Hours", "Minutes"], cells)
