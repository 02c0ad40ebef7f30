"""Drawn mouths that say phrases of four shapes."""

import cv2
import numpy as np

SHAPES = {"a": (20, 13), "o": (9, 10), "i": (25, 4), "m": (17, 0), "-": (17, 1.5)}


def mouthed(phrase, seed, lead=0, tail=0, light=1.0):
    """(T, 96, 96): at rest, through each letter's width and opening, and at rest again."""
    rng = np.random.default_rng(seed)
    shapes = np.array([SHAPES[each] for each in f"-{phrase}-"])
    times = np.cumsum([lead, *rng.integers(3, 5, len(shapes) - 1)])
    frames = np.arange(times[-1] + 1 + tail)
    face = cv2.GaussianBlur(np.random.default_rng(0).normal(150, 60, (96, 96)), (0, 0), 3)
    (y, x), (down, right) = np.mgrid[-48:48, -48:48], rng.normal(0, 0.7, 2)
    wide, open_ = (np.interp(frames, times, each)[:, None, None] for each in shapes.T)
    video = face
    for rim, shade in ((5, 100), (0.5, 25)):
        radius = np.hypot((x - right) / (wide + rim), (y - down) / (open_ + rim))
        inside = ((1 - radius) * (open_ + rim) + 0.5).clip(0, 1)
        video = video + inside * (shade - video)
    return (light * video + rng.normal(0, 1, video.shape)).clip(0, 255).astype(np.uint8)
