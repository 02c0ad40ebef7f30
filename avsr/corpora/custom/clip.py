"""A clip as the user's files describe it, and the kinds of problem that a corpus can have."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from avsr.data.directory import TimedWord
from avsr.data.manifest import Task
from avsr.errors import UserError
from avsr.io.folders import warn_of


@dataclass(frozen=True, slots=True)
class Clip:
    """One corpus item: a video, or a part of one, with its transcript as it was written.

    Tables, Kaldi directories and folders of videos are all read into these. The manifest is the
    complete table of clips that data preparation writes, and that a user may edit and give back.
    """

    video: Path
    text: str
    speaker: str = ""  # empty if unknown
    source: str = ""  # the recording that `video` was cut from
    source_start: float = 0  # seconds into that recording
    labelled_by: str = ""  # the model that wrote the text; empty for a person
    words: tuple[TimedWord, ...] = ()  # word timings, in seconds from the start of the clip
    start: float | None = None  # seconds, where the clip is a part of `video`
    end: float | None = None
    split: str = ""  # the set that the user put it in: train, dev, test or empty
    overlapped: bool = False  # whether to score this test clip with the speakers seen in training
    task: Task | None = None  # "sentences" or "words"; None to infer it from the texts
    from_manifest: bool = False
    # These six come only from a manifest or a Kaldi directory.
    id: str = ""
    original_id: str = ""  # see `Utterance.stable_id`
    recording: str = ""
    audio: Path | None = None
    channel: int | None = None  # of the sound, counted from 0; None mixes all channels
    cropped: bool = False  # whether `video` already is a mouth crop

    doubt: str = ""  # why `text` may not be what was said; such a clip is left out
    speaker_from_folder: bool = field(default=False, compare=False)  # `speaker` is a folder's name
    # Whether `speaker` comes from a single `Name:` prefix, which might instead be spoken words.
    lone_label: bool = field(default=False, compare=False)
    origin: str = field(default="", compare=False)  # the file and line, for messages


class Fault(StrEnum):
    """The kinds of problem. Each value is worded to follow a count, as in "3 unreadable clips"."""

    MISTAKE = "mistakes in tables or transcripts"
    UNREADABLE = "unreadable clips"
    NO_FACE = "clips with a missing face"
    SPEAKING_FACE = "clips whose speaking face is in doubt"
    NO_TEXT = "clips or videos without words"
    DOUBT = "clips whose text is in doubt"
    NO_VIDEO = "transcripts without a video"
    OUTSIDE = "clips that lie outside their video"
    LONG_CLIP = "clips too long to train on"
    LONG_TEXT = "transcripts too long for their clip"
    CHARACTER = "unknown characters"
    COPY = "copies of another clip"
    LEAK = "clips or recordings in two splits"
    SAME_FACE = "speakers whose face is also in training"


class Faults(defaultdict[Fault, list[str]]):
    """The problems that were found, by kind. Each is one line with its file, cause and fix."""

    def __init__(self) -> None:
        super().__init__(list)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Record a `UserError` as a mistake and continue, so that one run can list all mistakes."""
        try:
            yield
        except UserError as error:
            self[Fault.MISTAKE].append(str(error))

    def announce(self) -> None:
        """Raise the first mistake in a table or transcript, or else warn of the other kinds."""
        if mistakes := self.get(Fault.MISTAKE):
            more = f" (avsr check lists {len(mistakes) - 1} more)" * (len(mistakes) > 1)
            raise UserError(mistakes[0] + more)
        for fault, cases in self.items():
            warn_of(fault if fault == Fault.UNREADABLE else f"{fault} are left out", cases)
