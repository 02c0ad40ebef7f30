from functools import cache

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.media.picture import Picture, scaling


def picture_of(frame):
    return Picture(frame, (frame.width, frame.height), np.eye(3))


def gradient(width=66, height=50):
    x, y = np.meshgrid(np.linspace(30, 220, width), np.linspace(30, 220, height))
    return np.dstack([x, y, (500 - x - y) / 2]).astype(np.uint8)


@pytest.mark.parametrize("colour_range", ["MPEG", "JPEG"])
@pytest.mark.parametrize("matrix", ["ITU601", "ITU709"])
@pytest.mark.parametrize(
    "pixels", ["yuv420p", "yuv422p10le", "yuv444p12le", "yuva420p", "nv12", "gbrp"]
)
def test_colours_survive_every_way_of_storing_them(pixels, matrix, colour_range):
    frame = av.VideoFrame.from_ndarray(gradient())
    frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=colour_range)
    image = picture_of(frame).view(np.eye(3), 66, 50, colour=True)
    assert np.abs(image - gradient().astype(int))[2:-2, 2:-2].mean() < 1.5


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "yuv420p10le", "gray", "rgb24"])
def test_grey_is_full_range_at_odd_sizes(pixels):
    ramp = np.tile(np.arange(255, dtype=np.uint8), (7, 1))
    colour_range = "MPEG" if pixels.startswith("yuv4") else "JPEG"
    frame = av.VideoFrame.from_ndarray(np.dstack([ramp] * 3))
    frame = frame.reformat(format=pixels, dst_color_range=colour_range)
    assert np.abs(picture_of(frame).view(np.eye(3), 255, 7, False) - ramp.astype(int)).max() <= 1


@cache
def large_frame():
    return av.VideoFrame.from_ndarray(gradient(400, 400)).reformat(format="yuv420p")


@given(st.floats(-180, 180), st.floats(0.3, 6), st.floats(-50, 50))
def test_a_view_equals_warping_the_converted_frame(angle, step, shift):
    frame = large_frame()
    window = np.vstack([cv2.getRotationMatrix2D((8, 8), angle, step), [0, 0, 1]])
    window[:2, 2] += 192 + shift
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for colour, pixels in ((True, "rgb24"), (False, "gray")):
        plain = cv2.warpAffine(frame.to_ndarray(format=pixels), window[:2], (16, 16), flags=flags)
        view = picture_of(frame).view(window, 16, 16, colour)
        assert np.abs(view - plain.astype(int)).mean() < 2
        quick = picture_of(frame).view(window, 16, 16, colour, chroma_step=2)
        assert np.abs(quick - plain.astype(int)).mean() < 2


@pytest.mark.parametrize("step", [1.9, 3.1, 6.3])
def test_fine_stripes_do_not_alias(step):
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::2] = 255
    picture = picture_of(av.VideoFrame.from_ndarray(stripes))
    assert picture.view(scaling(step, step), 60, 60, False)[2:, 2:].std() < 15


@pytest.mark.parametrize("step", [1, 5])
def test_beyond_the_edge_is_black(step):
    frame = av.VideoFrame.from_ndarray(gradient()).reformat(format="yuv420p")
    window = np.array([[step, 0, 500.0], [0, step, -500], [0, 0, 1]])
    assert not picture_of(frame).view(window, 8, 8, colour=True).any()


# Signal levels of an 18% grey card and of diffuse white, from ITU-R BT.2408, table 1.
@pytest.mark.parametrize(("transfer", "card", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_hdr_comes_to_ordinary_contrast(transfer, card, white):
    planes = np.full((3, 1, 4), 512, np.uint16)
    planes[0, 0] = 64 + 876 * np.array([0, card, white, 1])
    frame = av.VideoFrame(4, 1, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(values.tobytes().ljust(plane.buffer_size, b"\0"))
    frame.color_trc, frame.color_primaries, frame.colorspace = transfer, 9, 9
    black, grey, paper, peak = picture_of(frame).view(np.eye(3), 4, 1, False)[0]
    assert black == 0
    assert grey == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=2)
    assert 235 < paper < peak
