"""Reading a user's Kaldi data directory. Only `text` and a list of the videos are required."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.custom.annotations import spoken_text
from avsr.corpora.custom.clip import Clip, Faults
from avsr.corpora.custom.paths import FileFinder, is_video
from avsr.data.ctm import read_ctm
from avsr.data.manifest import recording_id_of
from avsr.data.table import read_scp, read_table
from avsr.errors import UserError
from avsr.files import replacing
from avsr.io.cache import file_state, fingerprint
from avsr.media.channels import count_channels, write_channel

_CHANNEL_LETTERS = {"A": "0", "B": "1"}  # as NIST's files name the two sides of a call


class _Segment(NamedTuple):
    recording: str
    start: float | None = None  # seconds
    end: float | None = None  # None is the end of the recording
    channel: int | None = None


def is_kaldi(folder: Path) -> bool:
    """Whether `folder` has a `video.scp` or a `wav.scp`."""
    return any((folder / name).is_file() for name in ("video.scp", "wav.scp"))


def read_kaldi(folder: Path, faults: Faults) -> list[Clip]:
    """Return the directory's clips. If there is no `video.scp`, `wav.scp` must name videos.

    The optional file `cropped` lists the recordings that already are mouth crops. An utterance
    whose entries have a mistake is skipped, and the mistake is added to `faults`.
    """
    listing = folder / ("video.scp" if (folder / "video.scp").exists() else "wav.scp")
    videos, sounds = read_scp(listing), read_scp(folder / "wav.scp", optional=True)
    texts = read_table(folder / "text")
    speakers, cropped, segments, originals = (
        read_table(folder / name, optional=True)
        for name in ("utt2spk", "cropped", "segments", "utt2uniq")
    )
    # When avsr writes utt2uniq, it maps each utterance to its id in the original corpus. When Kaldi
    # writes it, it maps perturbed copies to their original utterance, so that its values repeat.
    former_ids = originals if len(set(originals.values())) == len(originals) else {}
    timings = read_ctm(folder / "ctm") if (folder / "ctm").exists() else {}
    # In Kaldi, paths are relative to the recipe's folder, which is two levels above data/<set>.
    finders = list(map(FileFinder, [folder, *folder.parents[:2], Path.cwd()]))

    def find(name: str, scp: Path) -> Path:
        if found := next(filter(None, (finder.find(name) for finder in finders)), None):
            return found
        raise UserError(f"{scp}: no such file as '{name}'; give its path from that folder")

    def clip(key: str, written: str) -> Clip:
        if segments and key not in segments:
            raise UserError(f"{folder / 'segments'}: has no line for '{key}' of text; add one")
        segment = _segment(folder / "segments", key, segments[key]) if segments else _Segment(key)
        recording = segment.recording
        if recording not in videos:
            raise UserError(f"{listing}: has no line for '{recording}'; add one")
        if speakers and not speakers.get(key):
            raise UserError(f"{folder / 'utt2spk'}: has no speaker for '{key}' of text; add one")
        video, sound = find(videos[recording], listing), sounds.get(recording)
        if listing.name == "wav.scp" and not is_video(video):
            raise UserError(f"{folder}: lists only sound; add video.scp, with 'id path' a line")
        audio = find(sound, folder / "wav.scp") if sound else video
        words, speaker = tuple(timings.get(key, ())), speakers.get(key, "")
        text, doubt = spoken_text(written)  # `doubt` says why the text may be wrong, or is empty
        # A perturbed copy must go to the same set (train, dev or test) as its original's recording.
        original = segments.get(originals.get(key, ""), "").split()
        source = original[0] if original else originals.get(recording) or recording
        return Clip(
            video,
            text,
            "" if speaker in (key, "unknown") else speaker,  # both mean an unknown speaker
            recording_id_of(source),
            words=words if [each.word for each in words] == text.split() else (),
            start=segment.start,
            end=segment.end,
            audio=None if audio == video else audio,
            cropped=recording in cropped,
            id=key,
            original_id=former_ids.get(key, ""),
            recording=recording,
            channel=segment.channel,
            doubt=doubt,
            origin=f"{folder / 'text'}, '{key}'",
        )

    clips = []
    for key, text in texts.items():
        with faults.catching():
            clips.append(clip(key, text))
    return clips


def _segment(path: Path, key: str, entry: str) -> _Segment:
    """Parse `recording start end [channel]`, where an end of -1 is the end of the recording."""
    try:
        recording, first, last, *rest = entry.split()
        start, end = float(first), float(last)
        (channel,) = [int(_CHANNEL_LETTERS.get(each.upper(), each)) for each in rest] or [-1]
    except ValueError:
        raise UserError(
            f"{path}: '{key}' must be followed by 'recording start end', and at most a channel"
        ) from None
    if not math.isfinite(start + end) or (end != -1 and end <= start):
        raise UserError(f"{path}: '{key}' must end after it starts, or at -1; give seconds")
    if (recording, start, end, channel) == (key, 0, -1, -1):
        return _Segment(recording)
    return _Segment(recording, start, None if end == -1 else end, None if channel < 0 else channel)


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
