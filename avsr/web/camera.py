"""Receives a browser's camera and microphone, and returns the events that are found in them.

The page posts its newest JPEG frames and samples several times a second. Each answer holds the
events since the one before.
"""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

import cv2
import numpy as np
from flask import Blueprint, abort, request

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.console import log
from avsr.errors import AvsrError, UserError, one_line
from avsr.media.feed import Moment

Event = dict[str, Any]
Reader = Callable[[Iterator[Moment]], Iterable[Event]]

_MOST_WAITING = 10 * FPS  # frames; a reader that is further behind misses what follows
_IDLE_SECONDS = 20  # after which the page is taken to be closed
_LONGEST_GAP = 2 * FPS  # frames; a longer gap, as while a tab was hidden, is skipped
_MOST_CAMERAS, _MOST_BYTES = 2, 32 * 2**20  # at once, and in one request


class Camera:
    """Puts one browser's frames and samples on the clock of 25 frames a second, for a reader."""

    def __init__(self, reader: Reader) -> None:
        self.is_closed = False
        self._events: deque[Event] = deque(maxlen=1000)
        self._moments: Queue[tuple[bytes | None, np.ndarray | None]] = Queue(_MOST_WAITING)
        self._frames: deque[tuple[float, bytes]] = deque(maxlen=_MOST_WAITING)
        self._shown: bytes | None = None
        self._samples, self._next = np.zeros(0, np.float32), 0
        self._thread = threading.Thread(target=self._read, args=[reader], daemon=True)
        self._thread.start()

    def add(self, frames: Sequence[tuple[float, bytes]], samples: np.ndarray | None) -> None:
        """`frames` have times in seconds. With a microphone, `samples` set the pace."""
        self._frames.extend(frames)
        if samples is not None:
            self._samples = np.concatenate([self._samples, samples])
            end = self._next + len(self._samples) // SAMPLES_PER_FRAME
        else:
            end = round(frames[-1][0] * FPS) + 1 if frames else self._next
            if frames and frames[0][0] * FPS > self._next + _LONGEST_GAP:
                self._next = round(frames[0][0] * FPS)
        for frame in range(max(self._next, end - _MOST_WAITING), end):
            while self._frames and self._frames[0][0] * FPS <= frame + 0.5:
                self._shown = self._frames.popleft()[1]
            sound, self._samples = np.split(self._samples, [SAMPLES_PER_FRAME])
            with suppress(Full):
                self._moments.put_nowait((self._shown, None if samples is None else sound))
        self._next = max(self._next, end)

    def new_events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def close(self) -> list[Event]:
        """Let the reader finish what it has, and return its last events."""
        self.is_closed = True
        self._thread.join(_IDLE_SECONDS)
        return self.new_events()

    def _feed(self) -> Iterator[Moment]:
        waited = 0.0
        while waited < _IDLE_SECONDS and not (self.is_closed and self._moments.empty()):
            try:
                jpeg, samples = self._moments.get(timeout=0.1)
            except Empty:
                waited += 0.1
                continue
            waited = 0
            image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None
            yield None if image is None else cv2.cvtColor(image, cv2.COLOR_BGR2RGB), samples

    def _read(self, reader: Reader) -> None:
        try:
            for event in reader(self._feed()):
                self._events.append(event)
        except (AvsrError, OSError) as error:
            self._events.append({"error": one_line(error)})
        except Exception as error:  # noqa: BLE001 (the page must learn that its camera is dead)
            log.error("reading the camera failed: %r", error)
            self._events.append({"error": f"Reading the camera failed: {error!r}"})
        finally:
            self.is_closed = True


def add_camera_routes(routes: Blueprint, address: str, new_reader: Callable[[], Reader]) -> None:
    """POST `address` starts a camera, whose reader `new_reader` makes from that request."""
    cameras: dict[str, Camera] = {}

    def camera(key: str) -> Camera:
        return cameras.get(key) or abort(404, "The camera was taken over by another page.")

    @routes.post(address)
    def start_camera() -> dict[str, str]:
        key, reader = secrets.token_hex(8), new_reader()
        for old in list(cameras)[: 1 - _MOST_CAMERAS]:
            cameras.pop(old).is_closed = True
        cameras[key] = Camera(reader)
        return {"address": f"{address}/{key}"}

    @routes.post(f"{address}/<key>")
    def add_to_camera(key: str) -> list[Event]:
        request.max_content_length = _MOST_BYTES
        own, sound = camera(key), request.files.get("sound")
        try:
            files = request.files.getlist("frame")
            frames = [(int(each.filename or "") / 1000, each.read()) for each in files]
            samples = None if sound is None else np.frombuffer(sound.read(), "<f4")
        except ValueError:
            raise UserError("the camera's data are damaged; reload the page") from None
        events = own.new_events()
        if own.is_closed and not events:
            raise UserError("The camera has stopped; start it again.")
        own.add(frames, samples)
        return events

    @routes.delete(f"{address}/<key>")
    def stop_camera(key: str) -> list[Event]:
        return cameras.pop(key).close() if key in cameras else []
