"""The archives that training and decoding read."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from avsr.data.example import ExampleStore
from avsr.data.segments import read_segments
from avsr.data.table import Table
from avsr.face.spec import CropSpec
from avsr.files import read_text
from avsr.stages import fingerprint, stamp_of
from avsr.workflows.layout import Layout
from avsr.workflows.points import extract_points, points_folder
from avsr.workflows.roi import COMPRESSED, check_precropped, crop_corpus
from avsr.workflows.sound import extract_sound


@dataclass(frozen=True)
class Dump:
    crops: Path | None
    audio: Path | None
    points: Path | None = None
    segmented: Path | None = None  # the data directory, if it has a `segments` file

    @classmethod
    def of(cls, layout: Layout, spec: CropSpec, streams: Collection[str]) -> "Dump":
        """The archives of these streams, extracted now if they do not hold every clip.

        Complete ones are taken without a look at the videos, which a training node may not have.
        """
        everything = layout.data / "all"
        check_precropped(layout, spec, streams)
        ids = Table(everything / "video.scp").ids

        def complete(folder: Path) -> bool:
            listed = (Table(folder / name).rows(ids) >= 0 for name in ("utt2num_frames", "failed"))
            return stamp_of(folder) is not None and bool(np.logical_or(*listed).all())

        crops = layout.crops(spec) if "video" in streams else None
        audio = layout.audio if "audio" in streams else None
        points = points_folder(layout) if "landmarks" in streams else None
        if (crops or points) and not complete(layout.crops(spec)):
            crop_corpus(layout, spec)
        # The stamps are of the videos alone, so they differ if stage 1 has seen newer ones.
        videos = (stamp_of(layout.crops(spec)) or "").removesuffix(COMPRESSED)
        if points and stamp_of(points) != videos:
            extract_points(layout)
        if audio and not complete(audio):
            extract_sound(layout)
        return cls(crops, audio, points, everything if (everything / "segments").exists() else None)

    @property
    def stamps(self) -> dict[str, str | None]:
        folders = {"video": self.crops, "audio": self.audio, "landmarks": self.points}
        stamps = {stream: stamp_of(folder) for stream, folder in folders.items() if folder}
        if self.segmented:
            stamps["segments"] = fingerprint(read_text(self.segmented / "segments"))
        return stamps

    @cached_property
    def store(self) -> ExampleStore:
        segments = read_segments(self.segmented) if self.segmented else None
        return ExampleStore(self.crops, self.audio, self.points, segments)
