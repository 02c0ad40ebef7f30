"""Transcribes the waiting videos one after another, whether or not a page is open."""

import threading
from contextlib import closing
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.console import log
from avsr.data.example import framed
from avsr.errors import AvsrError, one_line
from avsr.files import replacing, write_text
from avsr.media.source import FileSource
from avsr.media.write import ClipWriter
from avsr.transcribe.checks import NoSoundError
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.web.models import Models
from avsr.web.videos.document import Document
from avsr.web.videos.library import FACES, ORIGINAL, PLAYABLE, RESULT, Library, Video

_WIDEST, _TALLEST = 854, 640  # of the copy that the page plays
_TRANSCRIBING_SHARE = 0.85  # of the progress bar


class _CancelledError(Exception):
    """The video was cancelled, deleted or given another model while it was being read."""


class Worker:
    """A thread that runs for as long as any video is waiting."""

    def __init__(self, library: Library, models: Models) -> None:
        self._library, self._models = library, models
        self.progress: tuple[Video, str, float] | None = None  # the video, its stage and share done
        self._is_running, self._lock = False, threading.Lock()

    def wake(self) -> None:
        with self._lock:
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, daemon=True).start()

    def _next(self) -> Video | None:
        with self._lock:
            video = next((x for x in self._library.videos() if x.state == "waiting"), None)
            self._is_running, self.progress = video is not None, None
            return video

    def _run(self) -> None:
        while video := self._next():
            folder = self._library.folder / video.key
            try:
                outcome = {"state": "done", "seconds": self._transcribe(video, folder)}
            except NoSoundError:
                outcome = {"state": "silent"}
            except (AvsrError, OSError) as error:
                outcome = {"state": "failed", "error": _named(one_line(error), video, folder)}
            except _CancelledError:
                outcome = {}
            except Exception as error:  # noqa: BLE001 (the other videos must still be read)
                log.error("%s: failed with %r", video.name, error)
                outcome = {"state": "failed", "error": f"{video.name}: failed with {error!r}"}
            if (current := self._library.get(video.key)) is video:
                self._library.update(video.key, **outcome)
            elif current is None:  # it was deleted while files were being written
                self._library.delete(video.key)

    def _report(self, video: Video, stage: str, share: float) -> None:
        if self._library.get(video.key) is not video:
            raise _CancelledError
        self.progress = video, stage, min(share, 1)

    def _transcribe(self, video: Video, folder: Path) -> float:
        self._report(video, "Loading the model", 0)
        source, boxes = FileSource(folder / ORIGINAL), FaceBoxes()
        transcription = self._models.load(video.choice).start(source, boxes=boxes)
        self._report(video, "Transcribing", 0)
        with closing(transcription.run()) as stretches:
            for stretch in stretches:
                done = stretch.end / FPS / source.seconds if source.seconds else 0
                self._report(video, "Transcribing", _TRANSCRIBING_SHARE * done)
        transcript = transcription.transcript
        transcript.warnings = [_named(each, video, folder) for each in transcript.warnings]
        with replacing(folder / PLAYABLE) as draft:
            size = self._write_playable(video, source, round(transcript.seconds * FPS), draft)
        boxes.rows["box"] /= np.tile(size, 2)  # the page needs shares of the picture
        with replacing(folder / FACES) as draft:
            np.save(draft, boxes.rows)
        write_text(folder / RESULT, Document.of(transcript).model_dump_json())
        return transcript.seconds

    def _write_playable(
        self, video: Video, source: FileSource, frames: int, path: Path
    ) -> tuple[float, float]:
        """Write a copy that any browser can play, and return the size of the original."""
        with closing(source.pictures()) as pictures:
            size = next((each.size for each in pictures if each), (320, 180))
        scale = min(1, _WIDEST / size[0], _TALLEST / size[1])
        width, height = (2 * max(round(scale * side / 2), 1) for side in size)
        with (
            ClipWriter(path, width, height, "superfast", quality=26) as writer,
            closing(source.pictures()) as pictures,
            closing(source.sound()) as sound,
        ):
            for frame in range(frames):
                if frame % FPS == 0:
                    done = _TRANSCRIBING_SHARE + (1 - _TRANSCRIBING_SHARE) * frame / frames
                    self._report(video, "Preparing the player", done)
                    second = next(sound, np.zeros(0))
                    writer.add_sound(framed(second, min(FPS, frames - frame)).ravel())
                picture = next(pictures, None)
                writer.add_frame(
                    picture.rgb(width) if picture else np.zeros((height, width, 3), "u1")
                )
        return size


def _named(message: str, video: Video, folder: Path) -> str:
    """The message with the user's name for the file, and without advice about options."""
    message = message.replace(str(folder / ORIGINAL), video.name)
    return message.partition("; if the words are only mouthed")[0]
