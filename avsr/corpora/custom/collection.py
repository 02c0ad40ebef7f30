"""Turning a user's clips into utterances with normalised text, ids, speakers and durations."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from avsr.clock import FPS
from avsr.corpora.custom.clip import Clip, Fault, Faults
from avsr.corpora.custom.folder import Form, read_folder
from avsr.corpora.custom.kaldi import select_channels
from avsr.corpora.custom.paths import fold_name
from avsr.corpora.custom.text_formats import without_markup
from avsr.corpora.recordings import Recording, probe_recordings
from avsr.data.directory import Segment, TimedWord, Utterance
from avsr.data.manifest import segment_id
from avsr.io.cache import fingerprint
from avsr.text.normalise import normalise, normalise_words

UNKNOWN = "unknown"  # the speaker id of clips with no named speaker
LONGEST_SECONDS = 60

_OVERHANG = 1.0  # seconds by which a segment's end may lie past the end of its video
_SET_PRIORITY = {"test": 0, "dev": 1, "train": 2, "": 3}  # a clip in two sets stays in the lowest


class Entry(NamedTuple):
    """An utterance, with the user's description of it and the properties of its video file."""

    utterance: Utterance
    clip: Clip  # as the user described it
    recording: Recording
    seconds: float  # 0 if unreadable

    @property
    def start(self) -> float:
        """The start time in seconds, within the recording that the clip was cut from."""
        return self.clip.source_start + (self.clip.start or 0)


@dataclass(frozen=True)
class _Word:
    word: str
    start: float
    end: float


def collect(
    root: Path, language: str, faults: Faults, jobs: int | None, channels: Path | None = None
) -> tuple[Form, list[Entry]]:
    """Read the corpus at `root`, and return its format (such as a table) and its usable clips.

    Problems are added to `faults`. Unreadable clips are kept, so that they count as errors in a
    test set. Audio channels that a Kaldi directory selects are written to the folder `channels`.
    """
    form, clips = read_folder(root, faults, language)
    clips = select_channels(clips, faults, channels)
    recordings = probe_recordings((each.video for each in clips), jobs)
    for recording in recordings.values():
        if recording.failure:
            faults[Fault.UNREADABLE].append(recording.failure)
    names = _recording_ids(root if root.is_dir() else root.parent, list(recordings))
    spellings = sorted({one_word(each.speaker) for each in clips}, reverse=True)
    speakers = {speaker_key(name): name for name in spellings}
    entries: dict[str, Entry] = {}
    first_by_content: dict[tuple[object, ...], Clip] = {}
    for clip in sorted(clips, key=lambda x: (_SET_PRIORITY[x.split], names[x.video], x.start or 0)):
        speaker = speakers[speaker_key(clip.speaker)] or UNKNOWN
        entry = _entry(clip, recordings[clip.video], names[clip.video], speaker, language)
        key, text = entry.utterance.id, entry.utterance.text
        sound = clip.audio if clip.from_manifest else clip.channel
        same = entry.recording.content, clip.start, clip.end, sound, text, clip.split
        if fault := _fault(entry):
            faults[fault[0]].append(f"{clip.origin}: {fault[1]}")
        elif (first := first_by_content.setdefault(same, clip)) is not clip:
            faults[Fault.COPY].append(f"{clip.origin}: the same clip as {first.origin}; keep one")
        elif (other := entries.setdefault(key, entry)) is not entry:
            if other.clip.split and not clip.split:  # listed among all clips, and also in its set
                continue
            need = "an id of its own" if clip.id else "its start and end"
            is_leak = other.clip.split != clip.split and not clip.from_manifest
            faults[Fault.LEAK if is_leak else Fault.MISTAKE].append(
                f"{clip.origin}: this clip is also at {other.clip.origin}; keep one, or give "
                f"each {need}"
            )
    return form, [entries[key] for key in sorted(entries)]


def one_word(name: str) -> str:
    """Replace spaces, slashes and `@` (which marks segment ids) with `_`, for Kaldi's files."""
    name = unicodedata.normalize("NFC", name).encode(errors="replace").decode()
    return re.sub(r"[\s@/\x00-\x1f]+", "_", name.strip())


def speaker_key(name: str) -> str:
    """Normalise a speaker's name, so that "Anna", "anna" and "Anna." compare equal."""
    word = one_word(name)
    return fold_name(unicodedata.normalize("NFKC", word)).rstrip(".,:;_") or word


def too_many_letters(text: str, seconds: float) -> str | None:
    """Return a message if `text` has more letters than the clip has frames; otherwise None."""
    letters = sum(map(str.isalnum, text))
    if 0 < seconds < letters / FPS:
        return f"{letters} letters cannot be said in {seconds:.1f} s; check the text and times"
    return None


def _recording_ids(root: Path, videos: list[Path]) -> dict[Path, str]:
    """Name each video by its path from `root`, with a hash if two would get the same name."""
    paths = {video: Path(os.path.relpath(video, root)) for video in videos}
    names = {
        video: one_word("/".join(x for x in path.with_suffix("").parts if x != ".."))
        for video, path in paths.items()
    }
    counts = Counter(names.values())
    return {
        video: name if counts[name] == 1 else f"{name}_{fingerprint(paths[video])[:6]}"
        for video, name in names.items()
    }


def _entry(clip: Clip, recording: Recording, name: str, speaker: str, language: str) -> Entry:
    text, length = normalise(clip.text, language), recording.seconds
    start, end = clip.start or 0, length if clip.end is None else clip.end
    key, segment = name, None
    if clip.start is not None or clip.end is not None:
        key = segment_id(name, round(1000 * start))
        end = min(end, length) if start < length and end < length + _OVERHANG else end
        segment = Segment(clip.recording or name, start, round(end, 3) if end else start + 1)
    if speaker != UNKNOWN and not key.startswith(f"{speaker}_"):
        key = f"{speaker}_{key}"  # Kaldi needs ids that start with the speaker
    words = _timings(clip, text, language)
    utterance = Utterance(
        clip.id or key,
        speaker,
        text,
        clip.video,
        words,
        clip.audio,
        segment,
        clip.cropped,
        clip.original_id,
    )
    recording = recording._replace(audible=recording.audible or bool(clip.audio))
    return Entry(utterance, clip, recording, end - start if length else 0)


def _timings(clip: Clip, text: str, language: str) -> tuple[TimedWord, ...]:
    """Map the user's word timings onto the normalised `text`. Return () if the words differ."""
    plain = (_Word(without_markup(word), start, end) for word, start, end in clip.words)
    pieces = iter(normalise_words(plain, language))
    timed = []
    for word in text.split():
        own: list[_Word] = []  # several, in a script without spaces
        while (spelt := "".join(each.word for each in own)) != word:
            if not word.startswith(spelt) or (piece := next(pieces, None)) is None:
                return ()
            own.append(piece)
        timed.append(TimedWord(word, round(own[0].start, 3), round(own[-1].end, 3)))
    return tuple(timed)


def _fault(entry: Entry) -> tuple[Fault, str] | None:
    text, segment, length = entry.utterance.text, entry.utterance.segment, entry.recording.seconds
    if entry.clip.doubt:
        return Fault.DOUBT, f"{entry.clip.doubt}; write one speaker's words exactly as spoken"
    if not text:
        return Fault.NO_TEXT, "has no words; write them"
    if segment and length and (segment.start >= length or segment.end > length + _OVERHANG):
        return Fault.OUTSIDE, (
            f"runs from {segment.start:g} to {segment.end:g} s, and {entry.clip.video.name} "
            f"lasts {length:.1f} s; give times in seconds"
        )
    if entry.seconds > LONGEST_SECONDS:
        return Fault.LONG_CLIP, (
            f"its clip lasts {entry.seconds:.0f} s (the limit is {LONGEST_SECONDS}); give "
            "subtitles or times, or cut it with avsr corpus build"
        )
    if segment and segment.end <= segment.start:
        return Fault.LONG_TEXT, "ends when it starts; correct its times"
    if cause := too_many_letters(text, entry.seconds):
        return Fault.LONG_TEXT, cause
    return None
