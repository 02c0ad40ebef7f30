"""The sound of every clip, as 16-bit samples in archives."""

from pathlib import Path

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.archive import writing
from avsr.data.directory import Directory
from avsr.data.example import PCM_SCALE
from avsr.errors import UserError
from avsr.workflows.layout import Layout
from avsr.workflows.shards import Shard, cut, extract


def extract_sound(
    layout: Layout, jobs: int | None = None, most_failed: float | None = None
) -> None:
    clips = Directory(layout.data / "all", timings=False).files(sound=True)
    advice = "use --streams v, or run avsr features with a higher --most-failed"
    extract("sound", layout.audio, cut(clips, layout.audio), _read_shard, jobs, most_failed, advice)


def as_pcm(samples: np.ndarray) -> np.ndarray:
    return np.round(samples.ravel().clip(-1, 1) * PCM_SCALE).astype(np.int16)


def _read_shard(shard: Shard, draft: Path) -> None:
    from avsr.media.audio import read_audio

    def read(key: str, path: Path) -> int:
        if (samples := read_audio(path)) is None:
            raise UserError(f"{path}: no sound")
        add(key, as_pcm(samples))
        return -(-len(samples) // SAMPLES_PER_FRAME)

    with writing(draft / "audio.scp") as add:
        shard.attempts(read, draft)
