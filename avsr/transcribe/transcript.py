"""The result of transcribing one recording."""

from collections.abc import Iterable

from avsr.clock import FPS
from avsr.transcribe.segment import Segment, Stretch, Unread


class Transcript(list[Segment]):
    """The segments in order of time, together with the speech that could not be read."""

    def __init__(self, stretches: Iterable[Stretch] = (), stated_seconds: float = 0) -> None:
        """`stated_seconds` is the length in the file's header, if it is known."""
        super().__init__()
        self.unread: list[Unread] = []
        self.speech: list[Segment | Unread] = []  # both kinds, in order of time
        self.seconds = 0.0  # how much of the recording has been read
        self._stated_seconds = stated_seconds
        self._people: set[str] = set()
        for stretch in stretches:
            self.add(stretch)

    def add(self, stretch: Stretch) -> None:
        """Take in the next stretch of the recording, without keeping its pictures or sound."""
        self.extend(stretch.segments)
        self.unread.extend(stretch.unread)
        speech: list[Segment | Unread] = [*stretch.segments, *stretch.unread]
        self.speech.extend(sorted(speech, key=lambda each: each.start))
        self._people.update(str(person) for scene in stretch.scenes for person in scene.faces)
        self._people.update(segment.speaker for segment in stretch.segments)
        self.seconds = stretch.end / FPS
        if 0 < self.seconds - self._stated_seconds < 2 / FPS:  # rounded up to whole frames
            self.seconds = self._stated_seconds

    @property
    def has_several_people(self) -> bool:
        """Whether more than one person was seen or heard, so that speakers need names."""
        return len(self._people) > 1
