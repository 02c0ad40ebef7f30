"""Running an extraction over every clip of a corpus in shards, so that it can resume.

A shard is a group of about 32 clips. Its folder is named by the fingerprint of its clips and
settings, so a rerun skips the finished ones. The tables at the top of the stage's folder are the
shards' tables concatenated.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from avsr.console import log, progress
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.outputs import discard
from avsr.io.stages import file_state, fingerprint, producing, stamp_of, write_stamp
from avsr.parallel import run_jobs

_MEAN_CLIPS = 32


@dataclass(frozen=True)
class Shard:
    """A group of clips, by id, and the folder of their results."""

    clips: dict[str, Path]
    stamp: str  # of the clips alone
    folder: Path
    form: str = ""  # a suffix of the folder's name for another storage format, such as ".jpeg"
    details: Mapping[str, Any] = field(default_factory=dict)  # reading options, by clip id

    @property
    def is_done(self) -> bool:
        return stamp_of(self.folder) == self.stamp

    def read_clips(
        self, read: Callable[[str, Path], int], draft: Path, failed: dict[str, str] | None = None
    ) -> None:
        """Call `read` on each clip, and record in `draft` its number of frames or why it failed.

        `read` may also add the ids of segments to `failed`.
        """
        frames, failed = {}, {} if failed is None else failed
        for key, path in self.clips.items():
            try:
                frames[key] = read(key, path)
            except UserError as error:
                failed[key] = " ".join(str(error).split())
        write_table(draft / "utt2num_frames", frames)
        write_table(draft / "failed", failed)


def make_shards(
    clips: Mapping[str, Path],
    folder: Path,
    form: str = "",
    details: Mapping[str, Any] | None = None,
    version: str = "",
) -> list[Shard]:
    """Divide the clips into shards.

    The boundaries depend on hashes of the ids, so adding a clip changes only its own shard. A shard
    also changes with the repr of its clips' `details`, and every shard changes with `version`.
    """

    def groups() -> Iterator[dict[str, Path]]:
        group = {}
        for key in sorted(clips):
            group[key] = clips[key]
            if zlib.crc32(key.encode()) % _MEAN_CLIPS == 0 or len(group) == 2 * _MEAN_CLIPS:
                yield group
                group = {}
        if group:
            yield group

    def shard(group: dict[str, Path]) -> Shard:
        states = [(key, path.name, file_state(path)) for key, path in group.items()]
        own = {key: details[key] for key in group if key in details} if details else {}
        stamp = fingerprint(states, *filter(None, (own, version)))
        return Shard(group, stamp, folder / "shards" / (stamp + form), form, own)

    return list(map(shard, groups()))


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
    total = sum(len(shard.clips) for shard in shards)
    # By default a tenth, but a few in a small corpus.
    limit = max(total / 10, min(5, total / 3)) if most_failed is None else total * most_failed / 100
    failed: dict[str, str] = {}
    unread: list[str] = []

    def count(shard: Shard) -> None:
        causes = read_table(shard.folder / "failed")
        own = [key for key in shard.clips if key in causes]  # the table may also list segments
        unread.extend(own)
        failed.update({key: causes[key] for key in own if not harmless(causes[key])})
        if len(failed) > limit:
            write_stamp(folder, None)
            write_table(folder / "failed", failed)
            raise UserError(
                f"{folder / 'failed'}: too many clips failed ({len(failed)} of {total} so far; "
                f"{failed[min(failed)]}); {advice}"
            )

    pending = []
    for shard in shards:
        if shard.is_done:
            count(shard)
        else:
            pending.append(shard)
    stamp = fingerprint([shard.stamp for shard in shards]) + (shards[0].form if shards else "")
    changed = bool(pending) or stamp_of(folder) != stamp
    if changed:
        write_stamp(folder, None)
        done = total - sum(len(shard.clips) for shard in pending)
        with progress(what, total, done) as advance:
            for shard in run_jobs(partial(_produce, fill), pending, jobs):
                count(shard)
                advance(len(shard.clips))
        join_shards(folder, shards)
        write_stamp(folder, stamp)
    log.info("%s: %d clips%s", what, total - len(unread), "" if changed else ", up to date")
    if failed:
        log.warning(
            "%s: %d clips failed; the causes are in %s", what, len(failed), folder / "failed"
        )
    return changed


def _produce(fill: Callable[[Shard, Path], None], shard: Shard) -> Shard:
    if not shard.is_done:  # a cluster's job that is requeued begins its shards again
        with producing(shard.folder, shard.stamp) as draft:
            fill(shard, draft)
    return shard


def join_shards(folder: Path, shards: Sequence[Shard]) -> None:
    """Concatenate the shards' tables into `folder`, and delete the shards of earlier runs."""
    lines: dict[str, list[str]] = {}
    for shard in shards:
        own = folder / "shards" / shard.folder.name
        for table in own.glob("[!.]*"):
            if table.suffix in ("", ".scp") and table.is_file():
                prefix = f"shards/{own.name}/" if table.suffix == ".scp" else ""
                rows = (f"{key} {prefix}{value}\n" for key, value in read_table(table).items())
                lines.setdefault(table.name, []).extend(rows)
    for name, table_lines in lines.items():
        write_text(folder / name, "".join(table_lines))
    current = {shard.folder.name for shard in shards}
    for path in sorted((folder / "shards").glob("*")):
        if path.name not in current and path.is_dir():
            discard(path)
