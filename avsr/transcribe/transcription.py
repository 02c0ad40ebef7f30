"""One recording while it is transcribed: provisional speakers at first, final ones at the end."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from avsr.clock import FPS
from avsr.console import collecting_warnings
from avsr.recognizers.base import Segment
from avsr.transcribe.checks import check_face, report_unread
from avsr.transcribe.diarisation.diariser import Diariser
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.transcript import Stretch, Transcript, Unread, only_face


class Transcription:
    """Gathers a recording's stretches into `transcript`, and relabels that when they end.

    `face` is the number of the only face to keep, and `speakers` the number of people who speak.
    With `boxes`, the place of every face in every frame is kept too.
    """

    def __init__(
        self,
        stretches: Generator[Stretch, None, None],
        name: str,
        stated_seconds: float = 0,
        *,
        face: int | None = None,
        speakers: int | None = None,
        boxes: FaceBoxes | None = None,
    ) -> None:
        self.transcript = Transcript(name=Path(name).stem)
        self.stated_seconds, self.face, self.boxes = stated_seconds, face, boxes
        self.is_final = False
        self._stretches, self._name, self._speakers = stretches, name, speakers
        self._people: set[str] = set()

    def run(self) -> Generator[Stretch, None, None]:
        """Yield each stretch, with provisional speakers, once it is in `transcript`."""
        transcript, diariser = self.transcript, Diariser()
        with closing(self._stretches):
            while True:
                with collecting_warnings(transcript.warnings):
                    if (stretch := next(self._stretches, None)) is None:
                        self._finish(diariser)
                        return
                    self._add(stretch)
                    diariser.add(stretch)
                yield stretch

    def finished(self) -> Transcript:
        """Read the whole recording, and return its transcript with the final speakers."""
        for _ in self.run():
            pass
        return self.transcript

    def _add(self, stretch: Stretch) -> None:
        transcript = self.transcript
        self._append(stretch.in_order, {x for scene in stretch.scenes for x in scene.faces})
        transcript.language, transcript.seconds = stretch.language, stretch.end / FPS
        if 0 < transcript.seconds - self.stated_seconds < 2 / FPS:  # rounded up to whole frames
            transcript.seconds = self.stated_seconds
        if self.boxes:
            self.boxes.add(stretch.scenes)

    def _append(self, speech: Sequence[Segment | Unread], faces: Iterable[int]) -> None:
        self._people.update(map(str, faces), (x.speaker for x in speech if isinstance(x, Segment)))
        self.transcript.has_several_people = len(self._people) > 1
        self.transcript.add(only_face(speech, self.face))

    def _finish(self, diariser: Diariser) -> None:
        speech, faces = diariser.finish(self._speakers)
        transcript = self.transcript
        for each in (transcript, transcript.unread, transcript.speech, self._people):
            each.clear()
        check_face(self._name, self.face, set(faces.values()))
        self._append(speech, faces.values())
        if self.boxes:
            self.boxes.renumber(faces)
        report_unread(self._name, transcript.unread, self.face)
        self.is_final = True
