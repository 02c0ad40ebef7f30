"""A Kaldi data directory that a user made: only `text` and a list of the videos are needed."""

from pathlib import Path

from avsr.corpora.custom.clip import Clip, Faults
from avsr.corpora.custom.paths import Finder, is_video
from avsr.data.ctm import read_ctm
from avsr.data.manifest import whole_id
from avsr.data.segments import read_segments
from avsr.data.table import read_scp, read_table
from avsr.errors import UserError


def is_kaldi(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("video.scp", "wav.scp"))


def read_kaldi(folder: Path, faults: Faults) -> list[Clip]:
    """Without `video.scp`, the videos are those of `wav.scp`."""
    listing = folder / ("video.scp" if (folder / "video.scp").exists() else "wav.scp")
    videos, sounds = read_scp(listing), read_scp(folder / "wav.scp", optional=True)
    texts = read_table(folder / "text")
    speakers, cropped = (read_table(folder / x, optional=True) for x in ("utt2spk", "cropped"))
    segments = read_segments(folder)
    timings = read_ctm(folder / "ctm") if (folder / "ctm").exists() else {}
    # Kaldi's own paths start from the recipe, above data/.
    finders = list(map(Finder, [folder, *folder.parents[:2], Path.cwd()]))

    def find(name: str, scp: Path) -> Path:
        if found := next(filter(None, (finder.find(name) for finder in finders)), None):
            return found
        raise UserError(f"{scp}: no such file as '{name}'; give its path from that folder")

    def clip(key: str, text: str) -> Clip:
        if segments and key not in segments:
            raise UserError(f"{folder / 'segments'}: has no line for '{key}' of text; add one")
        segment = segments.get(key)
        recording = segment.recording if segment else key
        if recording not in videos:
            raise UserError(f"{listing}: has no line for '{recording}'; add one")
        if speakers and not speakers.get(key):
            raise UserError(f"{folder / 'utt2spk'}: has no speaker for '{key}' of text; add one")
        video, sound = find(videos[recording], listing), sounds.get(recording)
        if listing.name == "wav.scp" and not is_video(video):
            raise UserError(f"{folder}: lists only sound; add video.scp, with 'id path' a line")
        audio = find(sound, folder / "wav.scp") if sound else video
        words, speaker = tuple(timings.get(key, ())), speakers.get(key, "")
        return Clip(
            video,
            text,
            "" if speaker in (key, "unknown") else speaker,  # Kaldi's way to say so
            whole_id(recording),
            words=words if [each.word for each in words] == text.split() else (),
            start=segment.start if segment else None,
            end=segment.end if segment else None,
            audio=None if audio == video else audio,
            cropped=recording in cropped,
            id=key,
            recording=recording,
            origin=f"{folder / 'text'}, '{key}'",
        )

    clips = []
    for key, text in texts.items():
        with faults.catching():
            clips.append(clip(key, text))
    return clips
