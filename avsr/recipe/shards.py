"""Extracting crops, audio or landmarks from a corpus in shards, in parallel and resumably.

A shard is a group of about 32 recordings, much like one of Kaldi's `split` directories. Its folder
is named by a fingerprint (hash) of its recordings, so a rerun skips the finished ones. A shard is
written to a temporary folder, `draft`, which is renamed when complete. The shards' Kaldi tables
(`*.scp`, `utt2num_frames`, `failed`) are then concatenated in the output folder.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from avsr.console import log, progress
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.face.choice import Span
from avsr.files import write_text
from avsr.io.cache import Cached, file_state, fingerprint, mark_unfinished
from avsr.io.outputs import discard
from avsr.parallel import run_jobs

_MEAN_RECORDINGS = 32


class Recording(NamedTuple):
    """A file to extract from and, for a video, what helps to choose the speaker's face in it."""

    path: Path
    spans: Mapping[str, Span] = {}  # the segments, by utterance; none for a whole clip
    cropped: bool = False  # the video already is a mouth crop
    audio: Path | None = None  # a separate audio file

    @property
    def state(self) -> object:
        """The recording's cache key. It omits the parent folders, so that a corpus may be moved."""
        audio = self.audio and file_state(self.audio)
        return self.path.name, file_state(self.path), self.spans, self.cropped, audio


@dataclass(frozen=True)
class Shard(Cached):
    """A group of recordings, by id, and the folder of their results."""

    recordings: dict[str, Recording]

    def read_each(
        self, read: Callable[[str, Recording], int], draft: Path, failed: dict[str, str]
    ) -> None:
        """Call `read` on each recording, and list in `draft` its number of frames or its error.

        `read` may also add the ids of segments to `failed`.
        """
        frames = {}
        for key, recording in self.recordings.items():
            try:
                frames[key] = read(key, recording)
            except UserError as error:
                failed[key] = " ".join(str(error).split())
        write_table(draft / "utt2num_frames", frames)
        write_table(draft / "failed", failed)


def make_shards(
    recordings: Mapping[str, Recording], folder: Path, version: int, suffix: str = ""
) -> list[Shard]:
    """Divide the recordings into shards, whose folders' names end in `suffix`.

    The boundaries depend on hashes of the ids, so adding a recording changes only its own shard.
    """
    groups: list[dict[str, Recording]] = [{}]
    for key in sorted(recordings):
        groups[-1][key] = recordings[key]
        is_boundary = zlib.crc32(key.encode()) % _MEAN_RECORDINGS == 0
        if is_boundary or len(groups[-1]) == 2 * _MEAN_RECORDINGS:
            groups.append({})

    def shard(group: dict[str, Recording]) -> Shard:
        name = fingerprint(version, {key: each.state for key, each in group.items()})
        return Shard(folder / "shards" / (name + suffix), name, group)

    return [shard(group) for group in groups if group]


def extract(
    what: str,
    folder: Path,
    shards: Sequence[Shard],
    fill: Callable[[Shard, Path], None],
    jobs: int | None,
    most_failed: float | None,
    advice: str,
    harmless: Callable[[str], bool] = lambda cause: False,
) -> bool:
    """Call `fill` for each unfinished shard and join the tables; return whether any changed.

    `what` names the results in messages. The run stops with `advice` if over `most_failed` percent
    of the clips fail. A failure whose cause is `harmless` is listed but not counted.
    """
    total = sum(len(shard.recordings) for shard in shards)
    # By default 10% may fail. In a small corpus 5 clips may, but no more than a third.
    limit = max(total / 10, min(5, total / 3)) if most_failed is None else total * most_failed / 100
    failed: dict[str, str] = {}
    unread: list[str] = []

    def count(shard: Shard) -> None:
        causes = read_table(shard.folder / "failed")
        own = [key for key in shard.recordings if key in causes]  # the table may also list segments
        unread.extend(own)
        failed.update({key: causes[key] for key in own if not harmless(causes[key])})
        if len(failed) > limit:
            mark_unfinished(folder)
            write_table(folder / "failed", failed)
            raise UserError(
                f"{folder / 'failed'}: too many clips failed ({len(failed)} of {total} so far; "
                f"{failed[min(failed)]}); {advice}"
            )

    pending = []
    for shard in shards:
        if shard.is_current:
            count(shard)
        else:
            pending.append(shard)
    suffix = shards[0].folder.suffix if shards else ""
    joined = Cached(folder, fingerprint([shard.fingerprint for shard in shards]) + suffix)
    changed = bool(pending) or not joined.is_current
    if changed:
        mark_unfinished(folder)
        done = total - sum(len(shard.recordings) for shard in pending)
        with progress(what, total, done) as advance:
            for shard in run_jobs(partial(_extract_shard, fill), pending, jobs):
                count(shard)
                advance(len(shard.recordings))
        join_shards(folder, [shard.folder.name for shard in shards])
        joined.mark_finished()
    log.info("%s: %d clips%s", what, total - len(unread), "" if changed else ", up to date")
    if failed:
        log.warning(
            "%s: %d clips failed; the causes are in %s", what, len(failed), folder / "failed"
        )
    return changed


def _extract_shard(fill: Callable[[Shard, Path], None], shard: Shard) -> Shard:
    if not shard.is_current:  # a restarted Slurm job may be given shards that it has finished
        with shard.writing() as draft:
            fill(shard, draft)
    return shard


def join_shards(folder: Path, names: Sequence[str]) -> None:
    """Concatenate the tables of these shards into `folder`, and delete all other shards."""
    lines: dict[str, list[str]] = {}
    for shard in names:
        for table in (folder / "shards" / shard).glob("[!.]*"):
            if table.suffix in ("", ".scp") and table.is_file():
                prefix = f"shards/{shard}/" if table.suffix == ".scp" else ""
                rows = (f"{key} {prefix}{value}\n" for key, value in read_table(table).items())
                lines.setdefault(table.name, []).extend(rows)
    for name, table_lines in lines.items():
        write_text(folder / name, "".join(table_lines))
    current = set(names)
    for path in sorted((folder / "shards").glob("*")):
        if path.name not in current and path.is_dir():
            discard(path)
