"""Transcribing uploaded videos, and reporting the progress to the page as JSON events."""

import base64
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from avsr.clock import FPS
from avsr.errors import AvsrError
from avsr.files import remove, write_text
from avsr.media.source import FileSource
from avsr.recognizers.base import Segment
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.formats import render
from avsr.transcribe.labels import speaker_name, text_of
from avsr.transcribe.paths import FORMATS
from avsr.transcribe.preview import write_preview
from avsr.transcribe.style import Style
from avsr.transcribe.transcriber import Transcriber
from avsr.transcribe.transcript import Stretch, Unread

UPLOAD, PREVIEW, SUBTITLES = "upload", "preview.mp4", "subtitles"

_KEPT_JOBS = 8  # finished jobs whose results can still be fetched
_CROPS, _CROP_HEIGHT = 8, 48  # mouth crops shown for each segment, and their height in pixels
_STREAMS = {"v": "lips", "a": "sound", "av": "lips and sound"}

Event = dict[str, Any]


class Jobs:
    """Runs one transcription at a time, and keeps the results of the last few."""

    def __init__(self, transcriber: Transcriber) -> None:
        self._transcriber, self._lock = transcriber, threading.Lock()
        self._finished: deque[Path] = deque()

    def run(self, folder: Path, name: str) -> Iterator[Event]:
        """Transcribe the file `UPLOAD` in `folder`, yielding progress and then `done` or `error`.

        `name` is the user's name for the file, for messages. Closing the generator stops the work.
        """
        video = folder / UPLOAD

        def with_user_name(message: object) -> str:
            return str(message).replace(str(video), name)

        try:
            source = FileSource(video)
            with self._lock:
                yield from self._transcribe(source, folder)
                self._finished.append(folder)
                if len(self._finished) > _KEPT_JOBS:
                    remove(self._finished.popleft())
            yield {
                "done": folder.name,
                "warnings": [with_user_name(x) for x in dict.fromkeys(source.warnings)],
            }
        except AvsrError as error:
            yield {"error": with_user_name(error)}
        finally:
            remove(video if folder in self._finished else folder)

    def _transcribe(self, source: FileSource, folder: Path) -> Iterator[Event]:
        boxes = FaceBoxes()
        transcription = self._transcriber.start(source, boxes=boxes)
        transcript = transcription.transcript
        with closing(transcription.run()) as stretches:
            for stretch in stretches:
                yield {
                    "seconds": stretch.end / FPS,
                    "of": source.seconds,
                    "named": transcript.has_several_people,
                    "segments": [_segment_event(each, stretch) for each in stretch.in_order],
                }
        write_preview(transcript, boxes, source, folder / PREVIEW, Style())
        for kind in FORMATS:
            write_text(folder / f"{SUBTITLES}.{kind}", render(transcript, kind))


def _segment_event(speech: Segment | Unread, stretch: Stretch) -> Event:
    """What the page shows of a segment, or of speech that got no words (`Unread`).

    `stretch` is the speaker's turn that contains it, with the faces of each video frame.
    """
    mouths = [
        face.mouth
        for scene in stretch.scenes
        if speech.start <= scene.frame / FPS <= speech.end
        for person, face in scene.faces.items()
        if str(person) == speech.speaker and face.mouth is not None
    ]
    return {
        "speaker": speaker_name(speech.speaker),
        "start": speech.start,
        "text": text_of(speech),
        "note": _note(speech),
        "unread": isinstance(speech, Unread),
        "crops": _strip(mouths) if mouths else None,
    }


def _note(speech: Segment | Unread) -> str:
    if isinstance(speech, Unread):
        return f"{speech.end - speech.start:.1f} s not read"
    return f"from the {_STREAMS[speech.streams]}{'; uncertain' if speech.uncertain else ''}"


def _strip(mouths: list[np.ndarray]) -> str:
    """Evenly spaced mouth crops side by side, as a JPEG in base 64."""
    strip = np.hstack([mouths[at * len(mouths) // _CROPS] for at in range(_CROPS)])
    scale = _CROP_HEIGHT / len(strip)
    small = cv2.resize(np.atleast_3d(strip)[..., ::-1], None, None, scale, scale, cv2.INTER_AREA)
    return base64.b64encode(cv2.imencode(".jpg", small)[1].tobytes()).decode()
