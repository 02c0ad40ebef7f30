"""The archives that training and decoding read."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from avsr.data.directory import read_table
from avsr.data.example import ExampleStore
from avsr.face.spec import CropSpec
from avsr.stages import stamp_of
from avsr.workflows.layout import Layout
from avsr.workflows.roi import crop_corpus
from avsr.workflows.sound import extract_sound


@dataclass(frozen=True)
class Dump:
    crops: Path | None
    audio: Path | None

    @classmethod
    def of(cls, layout: Layout, spec: CropSpec, streams: Collection[str]) -> "Dump":
        """The archives of these streams, extracted now if they do not hold every clip.

        Complete ones are taken without a look at the videos, which a training node may not have.
        """
        ids = read_table(layout.data / "all" / "utt2spk").keys()

        def complete(folder: Path) -> bool:
            tables = (read_table(folder / name) for name in ("utt2num_frames", "failed"))
            return stamp_of(folder) is not None and ids <= set().union(*tables)

        crops = layout.crops(spec) if "video" in streams else None
        audio = layout.audio if "audio" in streams else None
        if crops and not complete(crops):
            crop_corpus(layout, spec)
        if audio and not complete(audio):
            extract_sound(layout)
        return cls(crops, audio)

    @property
    def stamps(self) -> dict[str, str | None]:
        folders = {"video": self.crops, "audio": self.audio}
        return {stream: stamp_of(folder) for stream, folder in folders.items() if folder}

    @cached_property
    def store(self) -> ExampleStore:
        return ExampleStore(self.crops, self.audio)
