"""The ark/scp archives in `dump/`, which training and decoding read.

There is one folder for each input stream: video (mouth crops), audio and face landmarks.
"""

from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from avsr.clock import SAMPLES_PER_FRAME
from avsr.console import log
from avsr.data.archive import writing
from avsr.data.directory import Directory
from avsr.data.example import ExampleStore, as_pcm
from avsr.data.segments import read_segments
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import read_text
from avsr.io.cache import fingerprint, stored_fingerprint
from avsr.recipe.landmarks import extract_points, points_folder
from avsr.recipe.layout import Layout
from avsr.recipe.roi import COMPRESSED, check_precropped, crop_corpus, segments_changed
from avsr.recipe.shards import Recording, Shard, extract, make_shards

_NO_SOUND = ": no sound"


@dataclass(frozen=True)
class Dump:
    """The folders of the archives. A stream that is not needed has None."""

    crops: Path | None
    audio: Path | None
    points: Path | None = None  # the landmark stream
    segmented: Path | None = None  # the data directory, if it has a `segments` file

    @classmethod
    def of(cls, layout: Layout, spec: CropSpec, streams: Collection[str]) -> "Dump":
        """The archives of these streams, which are extracted now if they lack any clip.

        Complete archives are used without opening the videos, which a training node may not have.
        """
        everything = layout.data / "all"
        check_precropped(layout, spec, streams)
        ids = read_table(everything / "video.scp").keys()

        def complete(folder: Path) -> bool:
            if stored_fingerprint(folder) is None:
                return False
            read, failed = read_table(folder / "utt2num_frames"), read_table(folder / "failed")
            return all(key in read or key in failed for key in ids)

        crops = layout.crops(spec) if "video" in streams else None
        audio = layout.audio if "audio" in streams else None
        points = points_folder(layout) if "landmarks" in streams else None
        if (crops or points) and (
            not complete(layout.crops(spec)) or segments_changed(layout, spec)
        ):
            crop_corpus(layout, spec)
        # Crops and landmarks have the same inputs, so a difference means that one is stale.
        videos = (stored_fingerprint(layout.crops(spec)) or "").removesuffix(COMPRESSED)
        if points and stored_fingerprint(points) != videos:
            extract_points(layout)
            if stored_fingerprint(points) != videos:  # stale crops might show another person
                crop_corpus(layout, spec)
        if audio and not complete(audio):
            extract_audio(layout)
        return cls(crops, audio, points, everything if (everything / "segments").exists() else None)

    def __getstate__(self) -> dict[str, object]:
        """Pickle only the paths. A worker process reads the indexes itself."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def fingerprints(self) -> dict[str, str | None]:
        """For each stream, the hash of the inputs that its archives were made from."""
        folders = {"video": self.crops, "audio": self.audio, "landmarks": self.points}
        by_stream = {name: stored_fingerprint(path) for name, path in folders.items() if path}
        if self.segmented:
            by_stream["segments"] = fingerprint(read_text(self.segmented / "segments"))
        return by_stream

    @cached_property
    def store(self) -> ExampleStore:
        segments = read_segments(self.segmented) if self.segmented else None
        return ExampleStore(self.crops, self.audio, self.points, segments)


def extract_audio(
    layout: Layout, jobs: int | None = None, most_failed: float | None = None
) -> None:
    """Extract the audio as 16-bit samples. Clips may lack sound, as long as one clip has it.

    `most_failed` is the percentage of clips that may be unreadable.
    """
    clips = Directory(layout.data / "all").files(sound=True)
    advice = "use --streams v, or run avsr features with a higher --most-failed"
    folder, work = layout.audio, _extract_audio_shard
    shards = make_shards({key: Recording(path) for key, path in clips.items()}, folder, version=1)
    extract("sound", folder, shards, work, jobs, most_failed, advice, harmless=_is_silence)
    silent = [cause for cause in read_table(folder / "failed").values() if _is_silence(cause)]
    if silent and not read_table(folder / "utt2num_frames"):
        raise UserError(f"{folder / 'failed'}: no clip has sound ({silent[0]}); use --streams v")
    if silent:
        log.warning(
            "sound: %d of %d recordings have none, so only their lips are read; they are in %s",
            *(len(silent), len(clips), folder / "failed"),
        )


def has_sound(layout: Layout, directory: Path) -> bool:
    """Whether a data directory has a clip that audio extraction has not listed as failed."""
    failed = read_table(layout.audio / "failed", optional=True)
    return any(key not in failed for key in Directory(directory).files())


def _is_silence(cause: str) -> bool:
    return cause.endswith(_NO_SOUND)


def _extract_audio_shard(shard: Shard, draft: Path) -> None:
    from avsr.media.audio import read_audio

    def read(key: str, recording: Recording) -> int:
        if (samples := read_audio(recording.path)) is None:
            raise UserError(f"{recording.path}{_NO_SOUND}")
        add(key, as_pcm(samples))
        return -(-len(samples) // SAMPLES_PER_FRAME)

    with writing(draft / "audio.scp") as add:
        shard.read_each(read, draft, failed={})
