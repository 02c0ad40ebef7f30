"""Extracting the audio of every clip into archives of 16-bit samples."""

from pathlib import Path

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.console import log
from avsr.data.archive import writing
from avsr.data.directory import Directory
from avsr.data.example import PCM_SCALE
from avsr.data.table import Table, read_table
from avsr.errors import UserError
from avsr.recipe.layout import Layout
from avsr.recipe.shards import Shard, extract, make_shards

_NO_SOUND = ": no sound"


def extract_sound(
    layout: Layout, jobs: int | None = None, most_failed: float | None = None
) -> None:
    """Extract the audio. Clips without sound are allowed, as long as one clip has it."""
    clips = Directory(layout.data / "all", timings=False).files(sound=True)
    advice = "use --streams v, or run avsr features with a higher --most-failed"
    folder, shards = layout.audio, make_shards(clips, layout.audio)
    extract("sound", folder, shards, _read_shard, jobs, most_failed, advice, harmless=_is_silence)
    silent = [cause for cause in read_table(folder / "failed").values() if _is_silence(cause)]
    if silent and not Table(folder / "utt2num_frames"):
        raise UserError(f"{folder / 'failed'}: no clip has sound ({silent[0]}); use --streams v")
    if silent:
        log.warning(
            "sound: %d of %d recordings have none, so only their lips are read; they are in %s",
            *(len(silent), len(clips), folder / "failed"),
        )


def has_sound(layout: Layout, directory: Path) -> bool:
    """Whether a data directory has a clip with sound, as far as stage 2 has found."""
    failed = read_table(layout.audio / "failed", optional=True)
    return any(key not in failed for key in Directory(directory, timings=False).files())


def _is_silence(cause: str) -> bool:
    return cause.endswith(_NO_SOUND)


def as_pcm(samples: np.ndarray) -> np.ndarray:
    """Convert samples between -1 and 1 to 16-bit integers."""
    return np.round(samples.ravel().clip(-1, 1) * PCM_SCALE).astype(np.int16)


def _read_shard(shard: Shard, draft: Path) -> None:
    from avsr.media.audio import read_audio

    def read(key: str, path: Path) -> int:
        if (samples := read_audio(path)) is None:
            raise UserError(f"{path}{_NO_SOUND}")
        add(key, as_pcm(samples))
        return -(-len(samples) // SAMPLES_PER_FRAME)

    with writing(draft / "audio.scp") as add:
        shard.read_clips(read, draft)
