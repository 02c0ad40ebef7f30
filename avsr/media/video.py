"""Decoding a file's video to upright, progressive frames at 25 fps, with shot changes marked."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.media.buffering import read_in_blocks
from avsr.media.container import MediaFile
from avsr.media.libraries import require
from avsr.media.picture import Picture, difference, pixels

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

Item = TypeVar("Item")
Size = tuple[float, float]

MAX_SIDE = 8192
_HOLD_SECONDS = 1.0  # a frame that is shown for longer than this counts as missing video
_TIE_SECONDS = 1e-4  # so that rounding errors do not decide ties
# A frame starts a new shot (a cut) if its difference from the previous frame exceeds both of these.
_CUT_LEVELS = 8.0  # mean absolute difference, in grey levels
_CUT_RATIO = 3.0  # times the difference between the two frames before it


def read_pictures(path: Path, warnings: list[str]) -> Generator[Picture | None, None, None]:
    """Yield 25 decoded frames a second from the start of playback, and None in gaps."""
    require("cv2")
    with MediaFile(path, warnings) as media:
        if (stream := video_stream(media)) is not None:
            upright = _upright(path, stream, _deinterlace(media.decode(stream)))
            timed = read_in_blocks(upright, lambda each: pixels(each[1]))
            yield from read_in_blocks(mark_cuts(on_clock(timed, media.stated_seconds)), pixels)


def video_stream(media: MediaFile) -> VideoStream | None:
    """The main video stream, ignoring cover art. A stream that is too large is refused."""
    from av.stream import Disposition

    streams = media.container.streams
    videos = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
    thumbnails = Disposition.timed_thumbnails | Disposition.still_image

    def rank(video: VideoStream) -> tuple[bool, bool, bool]:
        # Some programs store cover art as an ordinary JPEG or PNG stream, without the flag.
        moves = video.frames != 1 and not video.disposition & thumbnails
        video_codec = video.codec_context is not None and video.name not in ("mjpeg", "png")
        return moves, video_codec, video is streams.best("video")

    stream = max(videos, key=rank, default=None)
    if stream is not None and stream.codec_context is not None:
        check_size(media.path, stream.width, stream.height)
    return stream


def on_clock(timed: Iterable[tuple[float, Item]], stated_end: float = 0) -> Iterator[Item | None]:
    """Resample (time, item) pairs to 25 a second, by taking the item that is nearest in time.

    An item is repeated for at most one second, after which None is yielded. The last item lasts as
    long as the one before it, but not beyond `stated_end`, the header's duration (0 if unknown).
    """
    tick, held, held_time, interval = 0, None, 0.0, 1 / FPS

    def until(end: float) -> Iterator[Item | None]:
        nonlocal tick
        while tick / FPS < end + _TIE_SECONDS:
            yield held if tick / FPS < held_time + _HOLD_SECONDS else None
            tick += 1

    for time, item in timed:
        if held is not None and time <= held_time:
            continue
        if held is not None and time - held_time <= _HOLD_SECONDS:
            interval = time - held_time
            yield from until(time - interval / 2)
        else:
            yield from until(time - 0.5 / FPS)
        held, held_time = item, time
    if held is not None:
        end = held_time + interval
        if stated_end > held_time:
            end = min(end, max(stated_end, held_time + 1 / FPS))
        yield from until(max(end - 0.5 / FPS, held_time))


def check_size(path: Path | str, width: float, height: float) -> None:
    """Refuse a picture with a side of over `MAX_SIDE` pixels."""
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
        yield from _yadif(run) if interlaced else run  # noqa: B031 (read once)


def _yadif(timed: Iterator[tuple[float, VideoFrame]]) -> Iterator[tuple[float, VideoFrame]]:
    """Deinterlace frames of one size with FFmpeg's yadif, keeping each one's first field."""
    import av.filter

    first = next(timed)
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=first[1].width,
        height=first[1].height,
        format=first[1].format,
        time_base=Fraction(1, FPS),  # required but unused: timestamps are queued in `times`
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
    """Apply the file's rotation and pixel aspect ratio, and fit each frame to the first's size."""
    codec, size, stored_size = stream.codec_context, None, None
    for time, frame in timed:
        if size is None:
            orientation, first_aspect = _display_matrix(frame), codec.sample_aspect_ratio
        if size is None or frame.key_frame or stored_size != (frame.width, frame.height):
            stored_size = frame.width, frame.height
            check_size(path, *stored_size)
            # The container's aspect ratio is preferred to the codec's, unless that changes.
            source = stream if codec.sample_aspect_ratio == first_aspect else codec
            aspect = float(source.sample_aspect_ratio or 1)
            size, to_stored = _geometry(*stored_size, aspect, orientation, size)
        yield time, Picture(frame, size, to_stored)


def _display_matrix(frame: VideoFrame) -> np.ndarray:
    """The (2, 2) rotation and mirroring for display. `frame.rotation` leaves out mirroring."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is not None:
        matrix = np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].T.astype(float)
        if np.linalg.det(matrix):
            return matrix / np.linalg.norm(matrix, axis=0)
    return np.eye(2)


def _geometry(
    width: int, height: int, aspect: float, orientation: np.ndarray, size: Size | None
) -> tuple[Size, np.ndarray]:
    """The displayed size, unless one is given, and the map from displayed to stored pixels."""
    import cv2

    linear = orientation * (aspect, 1)
    extent = np.abs(linear) @ (width, height)
    size = size or (float(extent[0]), float(extent[1]))
    linear *= min(size / extent)
    shown = np.eye(3)
    shown[:2, :2] = linear
    shown[:2, 2] = (np.array(size) - 1 - linear @ (width - 1, height - 1)) / 2
    return size, cv2.invert(shown)[1]  # np.linalg.inv would keep BLAS threads busy for 0.1 s


def is_cut(change: float, previous_change: float) -> bool:
    """Whether a `difference` between successive thumbnails marks a new shot."""
    return change > max(_CUT_LEVELS, _CUT_RATIO * previous_change)


def mark_cuts(pictures: Iterable[Picture | None]) -> Iterator[Picture | None]:
    """Yield the pictures, with `cut` set on the first one of each new shot."""
    last, last_thumbnail, last_change = None, None, 0.0
    for picture in pictures:
        if picture is not None and picture is not last:
            thumbnail = picture.thumbnail()
            change = 0.0 if last_thumbnail is None else difference(thumbnail, last_thumbnail)
            picture.cut = is_cut(change, last_change)
            last, last_thumbnail, last_change = picture, thumbnail, change
        yield picture
