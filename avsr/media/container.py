"""Opening a media file with PyAV, and decoding an audio or video stream to time-stamped frames."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.media.buffering import read_in_blocks
from avsr.media.libraries import require

if TYPE_CHECKING:
    from av import Packet
    from av.container import InputContainer
    from av.stream import Stream

MAX_SECONDS = 3 * 3600
SHORTEST_SECONDS = 0.2
MAX_GAP_SECONDS = 30 * 60
_IS_A_PICTURE = "is a picture, not a recording; give a video or a sound file"
# HEIF and AVIF photographs are stored in the same container as MP4 video.
_PICTURE_BRANDS = b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif"
_RESTART_SECONDS = 0.5  # time stamps that jump back further mark a concatenated recording
_SHORTFALL_SECONDS = 0.5  # a file is truncated if its data end this long before its stated end


class MediaFile:
    """An open video or audio file. Faults that do not stop decoding are added to `warnings`."""

    def __init__(self, path: Path, warnings: list[str]) -> None:
        self.path = path
        self.container = _open(path)
        self._warnings = warnings
        self._start = (self.container.start_time or 0) / 1e6
        self.stated_seconds = (self.container.duration or 0) / 1e6
        if "matroska" in self.container.format.name:  # its duration field is the end time
            self.stated_seconds -= self._start
        elif self.container.format.name in ("mp3", "aac"):  # may be a guess from the bit rate
            self.stated_seconds = 0
        self._damaged = False

    def __enter__(self) -> MediaFile:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        import av

        self.container.close()
        if isinstance(error, av.FFmpegError):
            raise UserError(
                f"{self.path}: cannot be converted ({error.strerror}); export it as H.264 and AAC"
            ) from None

    def decode(self, stream: Stream) -> Iterator[tuple[float, Any]]:
        """Yield each frame of `stream` with its time, in seconds from the start of playback."""
        self.check_length(self.stated_seconds)
        start, latest, expected, count = self._start, 0.0, 0.0, 0
        unit = float(stream.time_base or 0)  # seconds
        for frame in self._frames(stream):
            time = expected if frame.pts is None else frame.pts * unit - start
            if count and time < latest - _RESTART_SECONDS:
                self.warn(
                    "its time stamps start again part-way; sound may be out of step after that"
                )
                start, time = start + time - expected, expected
            if time - latest > MAX_GAP_SECONDS:
                raise UserError(
                    f"{self.path}: its time stamps jump by {(time - latest) / 60:.0f} minutes at "
                    f"{latest:.1f} s (the limit is {MAX_GAP_SECONDS // 60}); split it there"
                )
            self.check_length(time)
            latest, expected, count = time, time + _seconds(frame, unit), count + 1
            yield time, frame
        if self._damaged and not count:
            raise UserError(f"{self.path}: none of its {stream.type} can be decoded; copy it again")

    def _frames(self, stream: Stream) -> Iterator[Any]:
        import av

        if stream.codec_context is None:
            raise UserError(f"{self.path}: unknown {stream.type} codec; export it as H.264 and AAC")
        codec: Any = stream.codec_context
        codec.thread_count = 1  # threading hides decoding errors; files are read in parallel
        # AVI has no presentation times, and FFmpeg's guesses are out of order with B-frames.
        by_position = stream.type == "video" and self.container.format.name == "avi"
        slots: deque[int | None] = deque()  # decoding time stamps, given to frames in output order
        for packet in read_in_blocks(self._packets(stream), lambda x: 0 if x is None else x.size):
            if by_position and packet is not None:
                while len(slots) > codec.reorder_depth:  # drop the time stamps of lost frames
                    slots.popleft()
                slots.append(packet.dts)
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                self._damaged = True
                continue
            for frame in frames:
                self._damaged |= frame.is_corrupt
                if slots:
                    frame.pts = slots.popleft()
                yield frame
        if self._damaged:
            self.warn("part of it is damaged; what could be decoded was used")

    def _packets(self, stream: Stream) -> Iterator[Packet | None]:
        """Yield the packets of `stream`, and then None, which flushes the decoder."""
        import av

        ends: dict[int, int] = {}  # by stream; the header's duration is that of the longest
        try:
            for packet in self.container.demux():
                if packet.pts is not None or packet.dts is not None:
                    end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
                if packet.size and packet.stream_index == stream.index:
                    yield packet
        except av.FFmpegError:
            self._damaged = True
        yield None
        streams = self.container.streams
        seconds = [float(end * (streams[i].time_base or 0)) for i, end in ends.items()]
        reached = max(seconds, default=self._start) - self._start
        if reached < self.stated_seconds - _SHORTFALL_SECONDS:
            self.warn(
                f"truncated: its data stop at {reached:.1f} s of {self.stated_seconds:.1f} s; "
                "copy or download it again to get the rest"
            )

    def check_length(self, seconds: float) -> None:
        """Refuse the file if `seconds` is over the limit."""
        if seconds > MAX_SECONDS:
            raise UserError(
                f"{self.path}: its time stamps run to {seconds / 3600:.1f} hours "
                f"(the limit is {MAX_SECONDS // 3600}); split it into shorter files"
            )

    def warn(self, cause: str) -> None:
        """Add a warning about this file, unless it has been given already."""
        if (warning := f"{self.path}: {cause}") not in self._warnings:
            self._warnings.append(warning)


def check_recording(media: MediaFile) -> None:
    """Refuse a photograph, or a recording that is too short to hold a word.

    This consumes the first few packets, so `media` cannot be decoded afterwards.
    """
    import av

    starts: dict[int, float] = {}  # of each stream, in seconds
    ends: dict[int, float] = {}
    packets: Counter[int] = Counter()
    streams = media.container.streams
    try:
        for packet in media.container.demux([*streams.video, *streams.audio]):
            if not packet.size:
                continue
            index, unit = packet.stream_index, float(packet.time_base or 0)
            start = ends.get(index, 0) if packet.pts is None else packet.pts * unit
            ends[index] = start + ((packet.duration or 0) * unit or 1 / FPS)
            packets[index] += 1
            seconds = round(ends[index] - starts.setdefault(index, start), 3)
            # A single frame does not count as video, however long it is shown.
            moves = packet.stream.type == "audio" or packets[index] > 1
            if moves and seconds >= SHORTEST_SECONDS:
                return
    except av.FFmpegError:
        return  # decoding reports the damage
    name = media.container.format.name
    if name in ("image2", "gif", "apng", "ico") or name.endswith("_pipe"):
        raise UserError(f"{media.path}: {_IS_A_PICTURE}")
    if packets.total() == 1 and not streams.audio:
        length = "it has one frame"
    elif media.stated_seconds < SHORTEST_SECONDS + 2 / FPS:
        length = f"it lasts under {SHORTEST_SECONDS} s"
    else:
        return  # decoding reports that the file is truncated
    raise UserError(
        f"{media.path}: is too short to hold speech ({length}); give a longer recording"
    )


def _seconds(frame: Any, unit: float) -> float:
    if hasattr(frame, "samples"):
        return frame.samples / frame.sample_rate
    return (frame.duration or 0) * unit


def _open(path: Path) -> InputContainer:
    require("av")
    import av

    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; give the path of a media file") from None
    if head[4:12] in _PICTURE_BRANDS:
        raise UserError(f"{path}: {_IS_A_PICTURE}")
    try:
        # An absolute path, since FFmpeg takes the start of "take:1.mp4" for a protocol.
        container = av.open(
            str(path.absolute()),
            metadata_errors="ignore",
            container_options={"protocol_whitelist": "file"},
        )
    except av.FFmpegError:
        raise UserError(f"{path}: {_why_unreadable(head)}") from None
    streams = container.streams
    if container.format.name == "tty" or not (streams.video or streams.audio):  # tty: a text file
        container.close()
        raise UserError(f"{path}: {_why_unreadable(head)}")
    return container


def _why_unreadable(head: bytes) -> str:
    if not head:
        return "the file is empty; copy or download it again"
    if head.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the video; run 'git lfs pull'"
    if head[4:8] == b"ftyp":
        return "the file is incomplete (its index was never written); copy or record it again"
    return "not a video or sound file, or too damaged to read; check that it plays"
