"""The video of `--preview`, which shows each face's box, its mouth crop, and the captions."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from avsr.clock import FPS
from avsr.data.example import framed
from avsr.face.crop import crop_mouth
from avsr.face.spec import CropSpec
from avsr.files import writing
from avsr.io.fonts import label_font
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.media.write import ClipWriter
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.labels import shown
from avsr.transcribe.style import Style
from avsr.transcribe.subtitles import cues
from avsr.transcribe.transcript import Transcript

_WIDTH, _TALLEST = 768, 576  # the width and the greatest height of the picture, in pixels
_CROP, _GAP, _TEXT = 96, 8, 72  # heights of the mouth crops, their margin and the captions
_SPEAKING, _SILENT = (255, 210, 0), (200, 200, 200)  # RGB colours of a face's box


def write_preview(
    transcript: Transcript, boxes: FaceBoxes, source: Source, path: Path, style: Style
) -> None:
    """Read the recording again, and draw its finished transcript into a video at `path`."""
    with closing(source.pictures()) as pictures:
        first = next(filter(None, pictures), None)
    width, height = first.size if first else (_WIDTH, 0)
    height = min(_TALLEST, 2 * round(_WIDTH * height / width / 2))
    top, frames = _CROP + 2 * _GAP, round(transcript.seconds * FPS)
    speakers, captions = [""] * frames, [""] * frames
    for each in shown(transcript.speech):
        _fill(speakers, each.start, each.end, each.speaker)
    for cue in cues(transcript, style):
        _fill(captions, cue.start / 1000, cue.end / 1000, "\n".join(cue.lines))
    with (
        writing(path),
        ClipWriter(path, _WIDTH, top + height + _TEXT, "superfast") as writer,
        closing(source.pictures()) as pictures,
        closing(source.sound()) as sound,
    ):
        for frame, faces in enumerate(boxes.by_frame(frames)):
            if frame % FPS == 0:
                second = next(sound, np.zeros(0))
                writer.add_sound(framed(second, min(FPS, frames - frame)).ravel())
            canvas = np.zeros((top + height + _TEXT, _WIDTH, 3), np.uint8)
            if picture := next(pictures, None):
                _draw_faces(canvas[top : top + height], picture, faces, speakers[frame])
                _draw_crops(canvas[_GAP:top], picture, faces, speakers[frame])
            if captions[frame]:
                canvas[-_TEXT:] = _render_caption(captions[frame])
            writer.add_frame(canvas)


def _fill(values: list[str], start: float, end: float, value: str) -> None:
    for frame in range(round(start * FPS), min(round(end * FPS), len(values))):
        values[frame] = value


def _draw_faces(canvas: np.ndarray, picture: Picture, faces: np.ndarray, speaker: str) -> None:
    scale = min(_WIDTH / picture.size[0], len(canvas) / picture.size[1])
    image = picture.rgb(round(scale * picture.size[0]))[: len(canvas), :_WIDTH]
    margin = (_WIDTH - image.shape[1]) // 2
    canvas[: len(image), margin : margin + image.shape[1]] = image
    for face in faces:
        left, top, right, bottom = (round(scale * edge) for edge in face["box"].tolist())
        corners = (margin + left, top), (margin + right, bottom)
        _draw_box(canvas, *corners, str(face["person"]), speaker)


def _draw_crops(canvas: np.ndarray, picture: Picture, faces: np.ndarray, speaker: str) -> None:
    """Draw as many mouth crops as fit in a row, always including the speaker's."""
    places = range(_GAP, _WIDTH - _CROP, _CROP + _GAP)
    order = sorted(faces, key=lambda face: face["person"])
    if len(order) > len(places):
        order.sort(key=lambda face: str(face["person"]) != speaker)
    for left, face in zip(places, order, strict=False):
        mouth = crop_mouth(picture, face["anchors"].tolist(), CropSpec())
        canvas[:_CROP, left : left + _CROP] = mouth[..., None]
        _draw_box(canvas, (left, 1), (left + _CROP, _CROP), str(face["person"]), speaker)


def _draw_box(
    canvas: np.ndarray,
    first: tuple[int, int],
    last: tuple[int, int],
    person: str,
    speaker: str,
) -> None:
    colour, (left, top) = _SPEAKING if person == speaker else _SILENT, first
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
