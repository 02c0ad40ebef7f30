"""Refusing photographs, and recordings that are too short to hold a word."""

from collections import Counter

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.media.container import PICTURE, MediaFile

SHORTEST_SECONDS = 0.2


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
            # One picture is no video, however long it is shown.
            moves = packet.stream.type == "audio" or packets[index] > 1
            if moves and seconds >= SHORTEST_SECONDS:
                return
    except av.FFmpegError:
        return  # decoding reports the damage
    name = media.container.format.name
    if name in ("image2", "gif", "apng", "ico") or name.endswith("_pipe"):
        raise UserError(f"{media.path}: {PICTURE}")
    if packets.total() == 1 and not streams.audio:
        length = "it has one frame"
    elif media.stated_seconds < SHORTEST_SECONDS + 2 / FPS:
        length = f"it lasts under {SHORTEST_SECONDS} s"
    else:
        return  # decoding reports that the file is truncated
    raise UserError(
        f"{media.path}: is too short to hold speech ({length}); give a longer recording"
    )
