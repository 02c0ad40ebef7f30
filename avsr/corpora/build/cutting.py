"""Writing clips that follow the speaker's face and show no other."""

from collections import deque
from collections.abc import Callable, Generator, Mapping
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.corpora.build.candidates import Candidate
from avsr.corpora.build.footage import Footage
from avsr.corpora.build.sound import sounds_at
from avsr.files import replacing
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.media.write import ClipWriter

_FIELD = 1.7  # the side of a clip, in face sizes
_LARGEST = 320  # pixels of that side; a smaller face keeps its own scale
_COVER = 0.65  # half the side of the patch over another face, in its sizes
_OWN = 0.4, 0.55  # half the width and height of what no patch may hide of the speaker
_GREY = 128

_Filming = Generator[None, Picture | None, None]


def cut_clips(
    source: Source,
    clips: Mapping[Path, Candidate],
    footage: Footage,
    advance: Callable[[int], None],
) -> None:
    """In one pass over the video. Clips may overlap, and each appears whole or not at all."""
    waiting = deque(sorted(clips.items(), key=lambda item: item[1].frames.start))
    sounds = sounds_at(source, [clip.frames for _, clip in waiting])
    running: list[tuple[int, _Filming]] = []
    pictures = source.pictures()
    try:
        for frame, picture in enumerate(chain(pictures, repeat(None))):  # sound may outlast them
            while waiting and waiting[0][1].frames.start == frame:
                path, clip = waiting.popleft()
                running.append((clip.frames.stop, _film(path, clip, next(sounds), footage)))
                next(running[-1][1])
            for _, filming in running:
                filming.send(picture)
            advance(sum(end == frame + 1 for end, _ in running))
            running = [each for each in running if each[0] > frame + 1]
            if not (waiting or running):
                return
    finally:
        pictures.close()
        for _, filming in running:
            filming.close()


def _film(path: Path, clip: Candidate, sound: np.ndarray, footage: Footage) -> _Filming:
    """Is sent the clip's pictures; the last one puts the file in place."""
    side = 2 * round(min(_FIELD * clip.size, _LARGEST) / 2)
    step = max(1.0, _FIELD * clip.size / _LARGEST)  # source pixels to one of the clip's
    corners = (_path_of(clip, footage) - step * side / 2).round()
    with replacing(path) as draft, ClipWriter(draft, side, side) as writer:
        writer.add_sound(sound.ravel())
        for frame, (left, top) in zip(clip.frames, corners, strict=True):
            picture = yield
            image = np.zeros((side, side, 3), np.uint8)
            if picture:
                window = np.array([[step, 0, left], [0, step, top], [0, 0, 1]])
                image = picture.view(window, side, side, colour=True)
                image = _alone(image, footage.heads(range(frame, frame + 1)), clip.person, window)
            writer.add_frame(image)
    yield


def _path_of(clip: Candidate, footage: Footage) -> np.ndarray:
    """(T, 2): the middle of the face, averaged over a second so that the view is steady."""
    heads, reach = footage.heads(clip.frames, clip.person), FPS // 2
    frames = np.arange(clip.frames.start - reach, clip.frames.stop + reach)
    places = [np.interp(frames, heads["frame"], heads[axis]) for axis in "xy"]
    mean = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return np.stack([np.convolve(each, mean, "valid") for each in places], axis=1)


def _alone(
    image: np.ndarray, heads: np.ndarray, person: int | None, window: np.ndarray
) -> np.ndarray:
    """With a patch over each other face."""

    def box(head: np.ndarray, reach: tuple[float, float]) -> tuple[slice, slice]:
        middle = (np.array([head["x"], head["y"]]) - window[:2, 2]) / window[0, 0]
        half = head["size"] * np.array(reach) / window[0, 0]
        (left, top), (right, bottom) = np.clip([middle - half, middle + half], 0, None).astype(int)
        return slice(top, bottom), slice(left, right)

    patched = image.copy()
    for head in heads[heads["person"] != person]:
        patched[box(head, (_COVER, _COVER))] = _GREY
    for head in heads[heads["person"] == person]:
        patched[box(head, _OWN)] = image[box(head, _OWN)]
    return patched
