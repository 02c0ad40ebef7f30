"""All that transcription saw and heard in some consecutive frames."""

from dataclasses import dataclass, field

import numpy as np

from avsr.face.scene import Scene
from avsr.transcribe.segment import Segment
from avsr.transcribe.speakers import Turn


@dataclass(frozen=True)
class Stretch:
    """One speaker's turn with a margin of quiet, or a pause. A file's stretches make it up."""

    start: int  # frames from the start of playback
    scenes: list[Scene]
    sound: np.ndarray  # (T, 640); zeros where there is none, or it was not asked for
    turn: Turn | None = None  # None in a pause
    segments: list[Segment] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.scenes)
