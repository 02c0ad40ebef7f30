"""Faces plain enough to draw and real enough for MediaPipe to find."""

import cv2
import numpy as np

WALL = (90, 130, 170)


def scene(*faces, size=(320, 240), wall=WALL):
    """An RGB picture of faces, each given as (x, y of the mouth, scale, opening of the lips)."""
    image = np.full((size[1], size[0], 3), wall, np.uint8)
    for face in faces:
        _draw(image, *face)
    return image


def _draw(image, x, y, scale, opening):
    def ellipse(dx, dy, width, height, colour):
        centre = round(16 * (x + scale * dx)), round(16 * (y + scale * dy))
        axes = round(16 * scale * width), round(16 * scale * height)
        cv2.ellipse(image, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA, 4)

    ellipse(0, 80, 75, 40, (50, 50, 70))
    ellipse(0, 30, 24, 30, (200, 155, 130))
    ellipse(0, -52, 54, 58, (60, 40, 30))
    ellipse(0, -32, 47, 62, (225, 180, 150))
    for side in (-1, 1):
        ellipse(20 * side, -58, 12, 2.5, (70, 45, 35))
        ellipse(20 * side, -47, 10, 5, (245, 245, 245))
        ellipse(20 * side, -47, 4.5, 4.5, (50, 35, 30))
        ellipse(5 * side, -18, 3.5, 2, (140, 95, 80))
    ellipse(0, -30, 3, 10, (235, 195, 168))
    ellipse(0, 0, 18, 6 + opening, (180, 90, 90))
    ellipse(0, 0, 14, 0.7 + opening, (60, 20, 25))
