"""Giving each clip the one sound channel that its Kaldi `segments` file selects."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from avsr.corpora.custom.clip import Clip, Faults
from avsr.errors import UserError
from avsr.files import replacing
from avsr.io.stages import file_state, fingerprint
from avsr.media.channels import count_channels, write_channel


def select_channels(clips: list[Clip], faults: Faults, folder: Path | None) -> list[Clip]:
    """Extract each selected channel to a WAV file in `folder`, and point its clips to that file.

    If `folder` is None, the channel numbers are only checked.
    """
    by_file: dict[Path, list[Clip]] = defaultdict(list)
    for clip in clips:
        if clip.channel is not None:
            by_file[clip.audio or clip.video].append(clip)
    selected = [clip for clip in clips if clip.channel is None]
    for path, own in by_file.items():
        with faults.catching():
            selected += _select(path, own, folder)
    return selected


def _select(path: Path, clips: list[Clip], folder: Path | None) -> list[Clip]:
    try:
        count = count_channels(path)
    except UserError:
        return clips  # reported as unreadable when the recordings are opened
    channels = {clip.channel or 0 for clip in clips}
    # Some tools number the only channel 1.
    if count == 0 or (count == 1 and channels in ({0}, {1})):
        return clips
    if max(channels) >= count:
        raise UserError(
            f"{path}: segments selects channel {max(channels)}, but the file's last is "
            f"{count - 1}; count channels from 0"
        )
    if folder is None:
        return clips
    name = fingerprint(path.absolute(), file_state(path))
    files = {channel: folder.absolute() / f"{name}-{channel}.wav" for channel in channels}
    for channel, file in files.items():
        if not file.exists():
            with replacing(file) as draft:
                write_channel(path, channel, draft)
    return [
        replace(x, audio=files[x.channel or 0], recording=f"{x.recording}-channel{x.channel}")
        for x in clips
    ]
