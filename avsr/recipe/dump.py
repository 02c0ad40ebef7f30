"""The archives of mouth crops, audio and landmarks in `dump/`, which training and decoding read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from avsr.data.archive import write_archive
from avsr.data.example import Example, ExampleStore
from avsr.data.segments import read_segments
from avsr.data.table import Table, write_table
from avsr.face.spec import CropSpec
from avsr.files import read_text
from avsr.io.stages import fingerprint, producing, stamp_of
from avsr.recipe.layout import Layout
from avsr.recipe.points import extract_points, points_folder
from avsr.recipe.roi import COMPRESSED, check_precropped, crop_corpus, segments_changed
from avsr.recipe.sound import as_pcm, extract_sound


@dataclass(frozen=True)
class Dump:
    """The folders of the archives. A stream that is not needed has None."""

    crops: Path | None
    audio: Path | None
    points: Path | None = None
    segmented: Path | None = None  # the data directory, if it has a `segments` file

    @classmethod
    def of(cls, layout: Layout, spec: CropSpec, streams: Collection[str]) -> "Dump":
        """The archives of these streams, which are extracted now if they lack any clip.

        Complete archives are used without opening the videos, which a training node may not have.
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
        if (crops or points) and (
            not complete(layout.crops(spec)) or segments_changed(layout, spec)
        ):
            crop_corpus(layout, spec)
        # Crops and landmarks are stamped with the same inputs, so a difference means one is stale.
        videos = (stamp_of(layout.crops(spec)) or "").removesuffix(COMPRESSED)
        if points and stamp_of(points) != videos:
            extract_points(layout)
            if stamp_of(points) != videos:  # or the two might show different people
                crop_corpus(layout, spec)
        if audio and not complete(audio):
            extract_sound(layout)
        return cls(crops, audio, points, everything if (everything / "segments").exists() else None)

    def __getstate__(self) -> dict[str, object]:
        """Pickle only the paths. A worker process reads the indexes itself."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def stamps(self) -> dict[str, str | None]:
        """The fingerprint of each stream's archives."""
        folders = {"video": self.crops, "audio": self.audio, "landmarks": self.points}
        stamps = {stream: stamp_of(folder) for stream, folder in folders.items() if folder}
        if self.segmented:
            stamps["segments"] = fingerprint(read_text(self.segmented / "segments"))
        return stamps

    @cached_property
    def store(self) -> ExampleStore:
        segments = read_segments(self.segmented) if self.segmented else None
        return ExampleStore(self.crops, self.audio, self.points, segments)


def dump_examples(layout: Layout, spec: CropSpec, examples: Sequence[Example]) -> None:
    """Write examples that are already in memory as archives that `Dump.of` accepts."""
    contents = {
        layout.crops(spec): {"video": "mouth.scp", "found": "found.scp"},
        points_folder(layout): {"landmarks": "points.scp", "found": "found.scp"},
        layout.audio: {"audio": "audio.scp"},
    }
    for folder, indexes in contents.items():
        having = {x.id: x for x in examples if indexes.keys() <= x.arrays.keys()}
        lacking = {x.id: "has no such stream" for x in examples if x.id not in having}
        with producing(folder, "examples") as draft:
            write_table(draft / "utt2num_frames", {key: len(x) for key, x in having.items()})
            write_table(draft / "failed", lacking)
            for stream, index in indexes.items():
                write_archive(draft / index, {key: _stored(x, stream) for key, x in having.items()})


def _stored(example: Example, stream: str) -> np.ndarray:
    array = example.arrays[stream]
    return as_pcm(array) if stream == "audio" else array
