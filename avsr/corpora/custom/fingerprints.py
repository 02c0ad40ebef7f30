"""Fingerprints of clips (motion, audio and face embeddings), for finding copies and matching faces.

Only the first seconds of a clip are decoded, and faces are detected in a few of those frames.
In shapes, T is the number of video frames that are read and N the number of faces that are found.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.corpora.custom.collection import Entry
from avsr.corpora.grouped import map_grouped
from avsr.data.segments import frame_range
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.io.cache import cached, file_state, fingerprint, stored_fingerprint
from avsr.media.libraries import require

if TYPE_CHECKING:
    from avsr.face.landmarks import Face
    from avsr.media.picture import Picture

Item = TypeVar("Item")

MAX_FRAMES = 4 * FPS  # the most frames that are read from each clip
CELLS = 36  # the face is divided into a 6x6 grid
SIGNS_PER_FRAME = 80  # the waveform is reduced to 2 kHz

_VERSION = 2  # of the cache; raise it when the arrays are computed differently
_VIDEOS_PER_JOB = 100
_SIDE = 24  # the side, in pixels, of the square image that is divided into cells
# A `CropSpec` is centred on the mouth, so the top square of a taller crop covers the face.
_FACE = CropSpec(height=30, width=_SIDE, scale=1 / 6)
_DETECTION_STEP = FPS // 2  # frames between attempts to find a face
_MAX_FACES = 4  # in one frame
_STILL = 0.3  # grey levels; where no cell varies by more, nothing moves


class Span(NamedTuple):
    """A range of frames in a video file."""

    video: Path
    first: int  # frames
    frames: int
    audio: Path | None = None  # a separate audio file
    cropped: bool = False  # whether the video already is a mouth crop

    @classmethod
    def of(cls, entry: Entry) -> "Span":
        if not (segment := entry.utterance.segment):
            return cls.of_file(entry)
        frames = frame_range(segment)
        first = max(frames.start, 0)
        return cls.of_file(entry)._replace(first=first, frames=max(frames.stop - first, 0))

    @classmethod
    def of_file(cls, entry: Entry) -> "Span":
        clip, frames = entry.utterance, round(entry.recording.seconds * FPS)
        return cls(clip.video, 0, frames, clip.audio, clip.cropped)

    @property
    def stop(self) -> int:
        """The frame after the last one that is read."""
        return self.first + min(self.frames, MAX_FRAMES)


class Fingerprint(NamedTuple):
    """One clip's features, as flat arrays that are empty where video, audio or face is missing."""

    motion: np.ndarray  # (T * CELLS,) int8: each cell's brightness, relative to its mean
    loudness: np.ndarray  # (T,) uint8: the amplitude of each frame, with 255 for the loudest
    signs: np.ndarray  # (T * SIGNS_PER_FRAME / 8,) uint8: the signs of the waveform, as bits
    embeddings: np.ndarray  # (N * embedding size,) float16
    faces: np.ndarray  # (1,) int: N


def read_fingerprints(
    spans: Iterable[Span], with_embeddings: Collection[Span], cache: Path | None, jobs: int | None
) -> dict[Span, Fingerprint]:
    """Return each span's fingerprint, reusing and updating those in the folder `cache`."""
    keys = {span: _key(span, span in with_embeddings) for span in chain(spans, with_embeddings)}
    known = _read_cache(cache) if cache else {}
    video = attrgetter("video")
    missing = sorted((span for span, key in keys.items() if key not in known), key=video)
    videos = [[(x, x in with_embeddings) for x in own] for _, own in groupby(missing, video)]
    if videos:
        found = map_grouped("comparing the videos", _read_video, videos, _VIDEOS_PER_JOB, jobs)
        known |= {keys[span]: each for own in found for span, each in own.items()}
        if cache:
            _write_cache(cache, {key: known[key] for key in keys.values()})
    return {span: known[key] for span, key in keys.items()}


def _key(span: Span, embeddings: bool) -> str:
    states = file_state(span.video), span.audio and file_state(span.audio)
    return fingerprint(_VERSION, span, states, embeddings)


def _read_cache(folder: Path) -> dict[str, Fingerprint]:
    if not (stored_fingerprint(folder) and (folder / "fingerprints.npz").is_file()):
        return {}
    with np.load(folder / "fingerprints.npz") as saved:
        columns = (np.split(saved[x], saved[f"{x}_ends"][:-1]) for x in Fingerprint._fields)
        return dict(zip(saved["keys"].tolist(), map(Fingerprint, *columns), strict=True))


def _write_cache(folder: Path, fingerprints: dict[str, Fingerprint]) -> None:
    arrays = {"keys": np.array(list(fingerprints))}
    for name in Fingerprint._fields:
        column = [getattr(each, name) for each in fingerprints.values()]
        arrays[name] = np.concatenate(column)
        arrays[f"{name}_ends"] = np.cumsum([len(each) for each in column])
    with cached(folder, _VERSION, list(fingerprints)).writing() as temporary:
        np.savez(temporary / "fingerprints.npz", **arrays)


def _read_video(requests: Sequence[tuple[Span, bool]]) -> dict[Span, Fingerprint]:
    """Fingerprint spans of one video in a single pass. Each has a flag for its face embeddings."""
    from avsr.media.video import read_pictures

    recorders = {span: _MotionRecorder(not span.cropped, wanted) for span, wanted in requests}
    sounds: dict[Span, list[np.ndarray]] = {span: [] for span in recorders}
    at_frame = defaultdict(list)
    for span in recorders:
        for frame in range(span.first, span.stop):
            at_frame[frame].append(span)
    first, stop = requests[0][0], max(span.stop for span in recorders)
    require("cv2")  # fail now, so that a missing OpenCV is not mistaken for an unreadable file
    for frame, picture in enumerate(_readable(read_pictures(first.video, []), stop)):
        for span in at_frame.get(frame, ()):
            recorders[span].add(picture)
    for frame, samples in enumerate(_readable(_sound_frames(first.audio or first.video), stop)):
        for span in at_frame.get(frame, ()):
            sounds[span].append(samples)
    return {
        span: Fingerprint(
            each.motion(),
            *_describe_sound(sounds[span]),
            np.array(each.embeddings, np.float16).ravel(),
            np.array([len(each.embeddings)]),
        )
        for span, each in recorders.items()
    }


def _readable(frames: Generator[Item, None, None], count: int) -> Iterator[Item]:
    """Yield up to `count` frames. A damaged file ends early, and is reported at extraction."""
    with suppress(UserError), closing(frames):
        yield from islice(frames, count)


def _sound_frames(path: Path) -> Generator[np.ndarray, None, None]:
    """The low frequencies of each frame's sound, as (SIGNS_PER_FRAME,) samples."""
    from avsr.media.audio import stream_audio

    with closing(stream_audio(path, [])) as blocks:
        for block in blocks:
            whole = block[: len(block) - len(block) % SAMPLES_PER_FRAME]
            yield from whole.reshape(
                -1, SIGNS_PER_FRAME, SAMPLES_PER_FRAME // SIGNS_PER_FRAME
            ).mean(2)


def _describe_sound(frames: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The `loudness` and `signs` of a fingerprint."""
    if not np.any(frames):
        return np.zeros(0, np.uint8), np.zeros(0, np.uint8)
    samples = np.array(frames) - np.mean(frames, axis=1, keepdims=True)
    amplitudes = samples.std(1)
    loudness = 255 * amplitudes / max(amplitudes.max(), 1e-9)
    return loudness.round().astype(np.uint8), np.packbits(samples > 0)


class _MotionRecorder:
    """Collects the motion and face embeddings of one span, frame by frame.

    Brightness is sampled in a fixed window: the face if there is only one, and otherwise the whole
    picture. This is much cheaper than tracking, and gives the same result for a copy.
    """

    def __init__(self, detect: bool, wants_embeddings: bool) -> None:
        self._detect, self._wants_embeddings = detect, wants_embeddings
        self._window: np.ndarray | None = None  # None until a face has been found
        self._cells: list[np.ndarray] = []
        self.embeddings: list[np.ndarray] = []

    def add(self, picture: "Picture | None") -> None:
        from avsr.face.identity import face_embedding

        frame, searching = len(self._cells), self._window is None
        if picture is None:
            self._cells.append(np.full(CELLS, np.nan))
            return
        if self._detect and frame % _DETECTION_STEP == 0 and (searching or self._wants_embeddings):
            faces = _main_faces(picture)
            if self._wants_embeddings:
                self.embeddings += [face_embedding(picture, face.points) for face in faces]
            if searching and faces:
                self._window = _window(picture, faces)
                self._cells = [np.full(CELLS, np.nan)] * frame  # discard the earlier frames
        window = _window(picture, []) if self._window is None else self._window
        image = picture.view(window, _SIDE, _SIDE, colour=False)
        self._cells.append(image.reshape(6, 4, 6, 4).mean((1, 3)).ravel())

    def motion(self) -> np.ndarray:
        cells = np.reshape(self._cells, (-1, CELLS))
        shown = ~np.isnan(cells[:, 0])
        if not shown.any():
            return np.zeros(0, np.int8)
        cells = np.nan_to_num(cells - cells[shown].mean(0))
        cells -= cells.mean(1, keepdims=True)  # a fade or a flash is not movement
        if (spread := cells.std(0)).max() < _STILL:
            return np.zeros(0, np.int8)
        # Equalise the cells' variances: the lips alone would match any recording of the phrase.
        cells /= spread + max(np.median(spread), _STILL / 3)
        return (60 * cells).round().clip(-127, 127).astype(np.int8).ravel()


def _main_faces(picture: "Picture") -> list["Face"]:
    """The largest faces, without the much smaller ones of a background."""
    from avsr.face.landmarks import find_faces

    faces = (find_faces(picture) or find_faces(picture, thorough=True))[:_MAX_FACES]
    return [face for face in faces if face.size > faces[0].size / 3]


def _window(picture: "Picture", faces: Sequence["Face"]) -> np.ndarray:
    from avsr.face.crop import anchors, crop_window
    from avsr.media.picture import scaling

    if len(faces) == 1:
        return crop_window(anchors(faces[0].points).tolist(), _FACE)
    return scaling(picture.size[0] / _SIDE, picture.size[1] / _SIDE)
