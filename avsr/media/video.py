"""A file's pictures, 25 a second from the start of playback."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.media.container import MediaFile
from avsr.media.libraries import require
from avsr.media.picture import Picture, difference

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

Item = TypeVar("Item")
Size = tuple[float, float]

MAX_SIDE = 8192
_HOLD_SECONDS = 1.0  # a picture that stays for longer says nothing more about the lips
_TIE_SECONDS = 0.002  # keeps time stamps rounded to milliseconds from deciding ties both ways
_CUT_LEVELS = 8.0  # a cut changes the picture by this many grey levels on average,
_CUT_RATIO = 3.0  # and by this many times as much as the frame before did


def read_pictures(path: Path, warnings: list[str]) -> Generator[Picture | None, None, None]:
    """Yield the picture at each tick of the clock, or None where there is none to show."""
    require("av", "cv2")
    from av.stream import Disposition

    with MediaFile(path, warnings) as media:
        streams = media.container.streams
        videos = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
        if not videos:
            return
        stream = max(videos, key=lambda video: video is streams.best("video"))
        if stream.codec_context is not None:
            _check_size(path, stream.width, stream.height)
        frames = _deinterlace(media.decode(stream))
        yield from _mark_cuts(on_clock(_upright(path, stream, frames)))


def on_clock(timed: Iterable[tuple[float, Item]]) -> Iterator[Item | None]:
    """Yield, for each tick, the item whose time is nearest."""
    tick, held, held_time, interval = 0, None, 0.0, 1 / FPS

    def until(end: float) -> Iterator[Item | None]:
        nonlocal tick
        while tick / FPS < end:
            yield held if tick / FPS < held_time + _HOLD_SECONDS else None
            tick += 1

    for time, item in timed:
        if held is not None and time <= held_time:
            continue
        if held is not None and time - held_time <= _HOLD_SECONDS:
            interval = time - held_time
            yield from until(time - interval / 2 + _TIE_SECONDS)
        else:
            yield from until(time - 0.5 / FPS - _TIE_SECONDS)
        held, held_time = item, time
    if held is not None:
        yield from until(held_time + max(interval - 0.5 / FPS, 0.25 / FPS) + _TIE_SECONDS)


def _check_size(path: Path, width: float, height: float) -> None:
    if max(width, height) > MAX_SIDE:
        raise UserError(
            f"{path}: the picture is {width:.0f}x{height:.0f} (the limit is {MAX_SIDE} a side); "
            "export it at a lower resolution"
        )


def _deinterlace(timed: Iterable[tuple[float, VideoFrame]]) -> Iterator[tuple[float, VideoFrame]]:
    def form(item: tuple[float, VideoFrame]) -> tuple[int, int, str] | None:
        frame = item[1]
        return (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None

    for interlaced, run in groupby(timed, form):
        yield from _first_fields(run) if interlaced else run


def _first_fields(timed: Iterator[tuple[float, VideoFrame]]) -> Iterator[tuple[float, VideoFrame]]:
    """Frames of one size, each rebuilt from its earlier field, which only FFmpeg can tell."""
    import av.filter

    first = next(timed)
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=first[1].width,
        height=first[1].height,
        format=first[1].format,
        time_base=first[1].time_base,
    )
    graph.link_nodes(source, graph.add("yadif", "mode=send_frame"), graph.add("buffersink"))
    graph.configure()
    times: deque[float] = deque()
    for time, frame in chain([first], timed, [(0.0, None)]):
        times.append(time)
        graph.vpush(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                whole = graph.vpull()
                yield times.popleft(), whole


def _upright(
    path: Path, stream: VideoStream, timed: Iterable[tuple[float, VideoFrame]]
) -> Iterator[tuple[float, Picture]]:
    """Fit every frame into the first one's upright size, as a player's window does."""
    size: Size | None = None
    for time, frame in timed:
        _check_size(path, frame.width, frame.height)
        coded_aspect = stream.codec_context.sample_aspect_ratio
        if size is None:
            turn, first_coded_aspect = _turn(frame), coded_aspect
        # The container's word outranks the codec's, until the codec's changes.
        aspect = stream.sample_aspect_ratio if coded_aspect == first_coded_aspect else coded_aspect
        size, to_stored = _geometry(frame.width, frame.height, float(aspect or 1), turn, size)
        yield time, Picture(frame, size, to_stored)


def _turn(frame: VideoFrame) -> tuple[float, ...]:
    """The (2, 2) map from stored to shown directions. `frame.rotation` leaves out mirroring."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is not None:
        matrix = np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].T.astype(float)
        if np.linalg.det(matrix):
            return tuple((matrix / np.linalg.norm(matrix, axis=0)).ravel())
    return 1, 0, 0, 1


@cache
def _geometry(
    width: int, height: int, aspect: float, turn: tuple[float, ...], size: Size | None
) -> tuple[Size, np.ndarray]:
    """The shown size, unless one is given, and the map from shown to stored pixels."""
    linear = np.reshape(turn, (2, 2)) * (aspect, 1)
    extent = np.abs(linear) @ (width, height)
    size = size or (float(extent[0]), float(extent[1]))
    linear *= min(size / extent)
    shown = np.eye(3)
    shown[:2, :2] = linear
    shown[:2, 2] = (np.array(size) - 1 - linear @ (width - 1, height - 1)) / 2
    return size, np.linalg.inv(shown)


def _mark_cuts(pictures: Iterable[Picture | None]) -> Iterator[Picture | None]:
    last, last_sketch, last_change = None, None, 0.0
    for picture in pictures:
        if picture is not None and picture is not last:
            sketch = picture.sketch(np.diag([*picture.size, 1]))
            change = 0.0 if last_sketch is None else difference(sketch, last_sketch)
            picture.cut = change > max(_CUT_LEVELS, _CUT_RATIO * last_change)
            last, last_sketch, last_change = picture, sketch, change
        yield picture
