"""Downloading the GRID archives that a folder lacks, from Zenodo."""

import os
from pathlib import Path

from avsr.corpora.grid.naming import SPEAKERS, speaker_named
from avsr.corpora.grid.reader import speakers_in
from avsr.corpora.protocols import HoldOut, name_speakers
from avsr.errors import UserError

_RECORD = 3625687


def download_grid(parts: str, folder: Path, hold_out: HoldOut) -> None:
    """Fetch the speakers in `parts` ("s1,s2" or "all") and the alignments, if missing."""
    wanted, present = _speakers(parts), speakers_in(folder)
    available = present.union(wanted)
    hold_out.check_speakers(available)
    listed = {key.partition("_")[0] for key in hold_out.test_ids}
    hold_out.check_list(bool(listed & available - set(hold_out.speakers)), available)

    names = [name for name in wanted if name not in present]
    if not _has_files(folder / "alignments"):
        names.insert(0, "alignments")
    for name in names:
        if _has_files(folder / name):
            raise UserError(f"{folder / name}: is in the way of the download; move it elsewhere")
    if names:
        from avsr.corpora.zenodo import fetch_archives

        site = os.environ.get("AVSR_GRID_URL") or "https://zenodo.org"
        fetch_archives(site.rstrip("/"), _RECORD, names, folder)


def _speakers(parts: str) -> list[str]:
    if parts.strip().lower() == "all":
        return list(SPEAKERS)
    names = [speaker_named(name) or name for name in parts.replace(",", " ").split()]
    for name in names or [parts]:
        if name not in SPEAKERS:
            raise UserError(
                f"--download: GRID has no video of '{name}'; "
                f"give 'all' or some of {name_speakers(SPEAKERS)}"
            )
    return list(dict.fromkeys(names))


def _has_files(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
