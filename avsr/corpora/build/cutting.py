"""Writing clip files that follow the speaker's face, with all other faces masked."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.corpora.build.candidates import Candidate
from avsr.corpora.build.first_pass import FaceTracks
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.videos import read_audio_spans
from avsr.files import replacing
from avsr.media.picture import Picture
from avsr.media.write import ClipWriter

_CLIP_SIDE = 1.7  # the side of the square clip, as a multiple of the face's height
_MAX_PIXELS = 320  # the largest side; larger crops are scaled down, and smaller ones are not scaled
_MASK_HALF_SIDE = 0.65  # of the grey square over another face, as a multiple of its height
_SPEAKER_HALF_SIZE = 0.4, 0.55  # half width and height of the never-masked area, in face heights
_GREY = 128

_ClipCoroutine = Generator[None, Picture | None, None]


def cut_clips(
    labelled: LabelledVideo,
    clips: Sequence[Candidate],
    folder: Path,
    advance: Callable[[int], None],
) -> None:
    """Write all `clips`, which may overlap, into the corpus `folder` in one pass over the video."""
    source, tracks = labelled.video.open(), FaceTracks(labelled.first_pass)
    waiting = deque(sorted(clips, key=lambda clip: clip.frames.start))
    sounds = read_audio_spans(source, [clip.frames for clip in waiting])
    running: list[tuple[int, _ClipCoroutine]] = []
    pictures = source.pictures()
    try:
        for frame, picture in enumerate(chain(pictures, repeat(None))):  # audio may outlast video
            while waiting and waiting[0].frames.start == frame:
                clip = waiting.popleft()
                writer = _write_clip(folder / clip.path, clip, next(sounds), tracks)
                running.append((clip.frames.stop, writer))
                next(writer)
            for _, writer in running:
                writer.send(picture)
            advance(sum(end == frame + 1 for end, _ in running))
            running = [each for each in running if each[0] > frame + 1]
            if not (waiting or running):
                return
    finally:
        pictures.close()
        for _, writer in running:
            writer.close()


def _write_clip(
    path: Path, clip: Candidate, sound: np.ndarray, tracks: FaceTracks
) -> _ClipCoroutine:
    """A coroutine that is sent the clip's frames, and completes the file after the last one."""
    side = 2 * round(min(_CLIP_SIDE * clip.size, _MAX_PIXELS) / 2)
    step = max(1.0, _CLIP_SIDE * clip.size / _MAX_PIXELS)  # source pixels to one of the clip's
    corners = (_smoothed_centres(clip, tracks) - step * side / 2).round()
    with replacing(path) as temporary, ClipWriter(temporary, side, side) as writer:
        writer.add_sound(sound.ravel())
        for frame, (left, top) in zip(clip.frames, corners, strict=True):
            picture = yield
            image = np.zeros((side, side, 3), np.uint8)
            if picture:
                window = np.array([[step, 0, left], [0, step, top], [0, 0, 1]])
                image = picture.view(window, side, side, colour=True)
                faces = tracks.faces(range(frame, frame + 1))
                image = _mask_other_faces(image, faces, clip.person, window)
            writer.add_frame(image)
    yield


def _smoothed_centres(clip: Candidate, tracks: FaceTracks) -> np.ndarray:
    """Return the face's (x, y) centre in each frame, as a one-second moving average."""
    faces, reach = tracks.faces(clip.frames, clip.person), FPS // 2
    frames = np.arange(clip.frames.start - reach, clip.frames.stop + reach)
    places = [np.interp(frames, faces["frame"], faces[axis]) for axis in "xy"]
    mean = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return np.stack([np.convolve(each, mean, "valid") for each in places], axis=1)


def _mask_other_faces(
    image: np.ndarray, faces: np.ndarray, person: int | None, window: np.ndarray
) -> np.ndarray:
    """Return the image with a grey patch over each face but the speaker's."""

    def box(face: np.ndarray, reach: tuple[float, float]) -> tuple[slice, slice]:
        middle = (np.array([face["x"], face["y"]]) - window[:2, 2]) / window[0, 0]
        half = face["size"] * np.array(reach) / window[0, 0]
        (left, top), (right, bottom) = np.clip([middle - half, middle + half], 0, None).astype(int)
        return slice(top, bottom), slice(left, right)

    patched = image.copy()
    for face in faces[faces["person"] != person]:
        patched[box(face, (_MASK_HALF_SIDE, _MASK_HALF_SIDE))] = _GREY
    for face in faces[faces["person"] == person]:
        patched[box(face, _SPEAKER_HALF_SIZE)] = image[box(face, _SPEAKER_HALF_SIZE)]
    return patched
