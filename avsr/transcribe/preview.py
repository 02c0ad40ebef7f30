"""The video of `--preview`, which shows each face's box, its mouth crop, and the captions."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from avsr.clock import FPS
from avsr.face.scene import Scene
from avsr.files import writing
from avsr.io.fonts import label_font
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.media.write import ClipWriter
from avsr.transcribe.subtitles import cues
from avsr.transcribe.transcript import Stretch, Transcript, shown

_WIDTH, _TALLEST = 768, 576  # the width and the greatest height of the picture, in pixels
_CROP, _GAP, _TEXT = 96, 8, 72  # heights of the mouth crops, their margin and the captions
_SPEAKING, _SILENT = (255, 210, 0), (200, 200, 200)  # RGB colours of a face's box


def write_preview(
    stretches: Iterable[Stretch], source: Source, path: Path, with_captions: bool = True
) -> Iterator[Stretch]:
    """Yield the transcribed turns and pauses unchanged, and draw them into a video at `path`."""
    with closing(source.pictures()) as pictures:
        first = next(filter(None, pictures), None)
    width, height = first.size if first else (_WIDTH, 0)
    height = min(_TALLEST, 2 * round(_WIDTH * height / width / 2))
    top = _CROP + 2 * _GAP
    whole = top + height + _TEXT * with_captions
    with (
        writing(path),
        ClipWriter(path, _WIDTH, whole, "superfast") as writer,
        closing(source.pictures()) as pictures,
    ):
        for stretch in stretches:
            writer.add_sound(stretch.sound.ravel())
            said = shown(Transcript([stretch]).speech)
            captions = cues(said, True, stretch.end / FPS) if with_captions else []
            for scene in stretch.scenes:
                time, canvas = scene.frame / FPS, np.zeros((whole, _WIDTH, 3), np.uint8)
                speaking = {x.speaker for x in said if x.start <= time < x.end}
                if picture := next(pictures, None):
                    _draw_faces(canvas[top : top + height], picture, scene, speaking)
                _draw_crops(canvas[_GAP:top], scene, speaking)
                lines = chain(*(x.lines for x in captions if x.start <= 1000 * time < x.end))
                if text := "\n".join(lines):
                    canvas[-_TEXT:] = _render_caption(text)
                writer.add_frame(canvas)
            yield stretch


def _draw_faces(canvas: np.ndarray, picture: Picture, scene: Scene, speaking: set[str]) -> None:
    scale = min(_WIDTH / picture.size[0], len(canvas) / picture.size[1])
    image = picture.rgb(round(scale * picture.size[0]))[: len(canvas), :_WIDTH]
    margin = (_WIDTH - image.shape[1]) // 2
    canvas[: len(image), margin : margin + image.shape[1]] = image
    for person, face in scene.faces.items():
        left, top, right, bottom = (round(scale * edge) for edge in face.box)
        _draw_box(canvas, (margin + left, top), (margin + right, bottom), str(person), speaking)


def _draw_crops(canvas: np.ndarray, scene: Scene, speaking: set[str]) -> None:
    """Draw as many mouth crops as fit in a row, always including the speaker's."""
    mouths = [(str(key), x.mouth) for key, x in sorted(scene.faces.items()) if x.mouth is not None]
    if not mouths:
        return
    width = min(_WIDTH - 2 * _GAP, _CROP * mouths[0][1].shape[1] // len(mouths[0][1]))
    places = range(_GAP, _WIDTH - width, width + _GAP)
    if len(mouths) > len(places):
        mouths.sort(key=lambda each: each[0] not in speaking)
    for left, (person, mouth) in zip(places, mouths, strict=False):
        canvas[:_CROP, left : left + width] = np.atleast_3d(cv2.resize(mouth, (width, _CROP)))
        _draw_box(canvas, (left, 1), (left + width, _CROP), person, speaking)


def _draw_box(
    canvas: np.ndarray,
    first: tuple[int, int],
    last: tuple[int, int],
    person: str,
    speaking: set[str],
) -> None:
    colour, (left, top) = _SPEAKING if person in speaking else _SILENT, first
    cv2.rectangle(canvas, first, last, colour, 2)
    cv2.rectangle(canvas, first, (left + 6 + 11 * len(person), top + 18), colour, cv2.FILLED)
    place, font = (left + 3, top + 14), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, person, place, font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


@lru_cache(1)
def _render_caption(text: str) -> np.ndarray:
    band = Image.new("RGB", (_WIDTH, _TEXT))
    middle = _WIDTH / 2, _TEXT / 2
    ImageDraw.Draw(band).multiline_text(middle, text, "white", label_font(26), "mm", align="center")
    return np.asarray(band)
