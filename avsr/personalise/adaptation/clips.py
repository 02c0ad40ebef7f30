"""Finding a new speaker's videos, and cutting them into clips of mouth crops and audio."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.folder import doubt_lone_labels, files_beside, transcribed
from avsr.corpora.custom.paths import is_video
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore, framed
from avsr.errors import UserError
from avsr.face.clip import read_clip, read_points
from avsr.io.folders import entries, walk
from avsr.media.source import FileSource
from avsr.models.config import SystemConfig
from avsr.recognizers.chunk import MAX_CLIP_FRAMES
from avsr.transcribe.frames import read_frames
from avsr.transcribe.turns import split_into_turns
from avsr.transcribe.windows import windows

_SPEAKER = "adapted"
_LONGEST_TRANSCRIBED = 30  # seconds; the transcript of a longer video is ignored
_MOST_MINUTES = 30  # the limit on the total length of the clips
_MARGIN = 12  # frames of silence that are kept on each side of the speech


def find_videos(clips: Path, language: str = "") -> dict[Path, str]:
    """Map each video to the text of the transcript beside it, which is empty if there is none."""
    if not clips.exists():
        raise UserError(f"{clips}: no such file or folder; check the path")
    if clips.is_dir():
        beside = files_beside((Path(path) for _, path, _, _ in walk(clips)), language)
    else:
        others = (clips.with_name(x.name) for x in entries(clips.parent) if not is_video(x.name))
        beside = {clips: files_beside([clips, *others], language).get(clips)}
    if not beside:
        raise UserError(f"{clips}: holds no video; give a folder of clips, or one long video")
    parts = {video: transcribed(Clip(video, ""), path) for video, path in beside.items() if path}
    by_video = defaultdict(list)
    # Flag transcripts that open with "Name:" where that may be speech and not a speaker's label.
    for part in doubt_lone_labels([part for own in parts.values() for part in own]):
        by_video[part.video].append(part)
    return {video: _words(by_video[video], path) if path else "" for video, path in beside.items()}


def _words(parts: list[Clip], transcript: Path) -> str:
    """The transcript's text, or an empty string if it may not be what this person said."""
    doubts = [each.doubt for each in parts if each.doubt]  # reasons to distrust the text
    if len({each.speaker for each in parts} - {""}) > 1:
        doubts.append("it names several speakers")
    if doubts:
        log.warning("%s: %s; the clip is labelled from its sound instead", transcript, doubts[0])
        return ""
    return " ".join(word for each in parts for word in each.text.split())


def read_clips(
    videos: dict[Path, str], system: SystemConfig
) -> tuple[list[Utterance], ExampleStore]:
    """Cut the videos into utterances that show a face, and return these with their arrays.

    `videos` maps each path to its transcript. An unreadable video is skipped with a warning.
    """
    clips: list[tuple[Path, Example]] = []
    seconds = 0.0
    with progress("finding the lips", len(videos)) as advance:
        for path, text in videos.items():
            found = _read_or_warn(path, text, system, _MOST_MINUTES * 60 - seconds)
            clips += [(path, each) for each in found]
            seconds += sum(map(len, found)) / FPS
            advance(1)
    utterances, examples = [], []
    for number, (path, example) in enumerate(clips):
        key = f"{_SPEAKER}_{number:05}"
        utterances.append(Utterance(key, _SPEAKER, example.text, path.absolute()))
        examples.append(replace(example, id=key))
    return utterances, ExampleStore.in_memory(examples)


def _read_or_warn(
    path: Path, text: str, system: SystemConfig, seconds_left: float
) -> list[Example]:
    """The clips of one video. `seconds_left` is what the limit on all videos still allows."""
    try:
        source = FileSource(path)
        if source.seconds <= seconds_left:
            if not (found := list(_read(path, source, text, system))):
                log.warning("%s: no face is seen to speak (left out)", path)
            return found
    except UserError as error:
        log.warning("%s (left out)", error)
        return []
    raise UserError(
        f"{path}: brings the video to over {_MOST_MINUTES} minutes; give a few minutes, or train "
        "on all of it with --init"
    )


def _read(path: Path, source: FileSource, text: str, system: SystemConfig) -> Iterator[Example]:
    """Yield a short video as one clip, and a long one cut at its pauses."""
    landmarks = "landmarks" in system.model.frontends
    if text and source.seconds > _LONGEST_TRANSCRIBED:
        log.warning(
            "%s: lasts over %d s, too long for one transcript; it is labelled from its sound",
            *(path, _LONGEST_TRANSCRIBED),
        )
    elif text or 0 < source.seconds <= MAX_CLIP_FRAMES / FPS:
        clip = read_clip(path, system.crop)
        for warning in clip.warnings:
            log.warning("%s", warning)
        # A face must be found in half of the frames, with no doubt that it is the speaker's.
        if clip.found.mean() >= 0.5 and not clip.doubt:
            arrays = {"video": clip.mouth, "found": clip.found}
            arrays |= {"audio": framed(clip.audio, len(clip.found))} if clip.audio.any() else {}
            if landmarks:
                arrays["landmarks"] = read_points(path, clip.landmarks, clip.anchors)
            yield Example("", arrays, text)
        return
    yield from _turns(source, system, landmarks)


def _turns(source: FileSource, system: SystemConfig, landmarks: bool) -> Iterator[Example]:
    """Split a long video by speaker and at pauses, and yield the main speaker's segments."""
    turns, frames = [], Counter[int]()
    with closing(read_frames(source, system.crop, landmarks, True)) as coming:
        for window in windows(coming):
            for stretch, chunk in split_into_turns(window, _MARGIN):
                if stretch.turn and stretch.turn.person and chunk and "video" in chunk.arrays:
                    turns.append((stretch.turn.person, chunk.arrays))
                    frames[stretch.turn.person] += stretch.end - stretch.start
    for warning in dict.fromkeys(source.warnings):
        log.warning("%s", warning)
    main = max(frames, key=frames.__getitem__, default=None)
    if len(frames) > 1:
        log.warning(
            "%s: several people speak; only face %d, who speaks most, is used", source.name, main
        )
    yield from (Example("", arrays) for person, arrays in turns if person == main)
