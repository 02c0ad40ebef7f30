from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.media.video import on_clock, read_pictures
from tests.media.builders import flat, write_media


def shown(path, colour=False):
    return [
        picture and picture.view(np.eye(3), *map(round, picture.size), colour).astype(int)
        for picture in read_pictures(path, [])
    ]


def corners():
    image = flat(0)
    image[:24, :32], image[:24, 32:], image[24:, :32] = 250, 160, 80
    return image


@given(st.lists(st.integers(1, 900), min_size=1, max_size=30))
def test_each_tick_gets_the_nearest_frame(milliseconds):
    times = np.cumsum([0, *milliseconds]) / 1000
    chosen = list(on_clock((time, time) for time in times))
    assert times[-1] * 25 <= len(chosen) <= (2 * times[-1] - times[-2]) * 25 + 1.5
    for tick, time in enumerate(chosen):
        assert abs(time - tick / 25) <= np.abs(times - tick / 25).min() + 0.001


@pytest.mark.parametrize("rate", [5, 12, 15, 24, 25, 30000 / 1001, 50, 60, 240])
def test_three_seconds_are_75_frames_at_any_rate(rate):
    assert len(list(on_clock((i / rate, i) for i in range(round(3 * rate))))) == 75


@given(st.integers(0, 100))
def test_no_frame_of_a_25_fps_video_is_lost_or_repeated(start):
    chosen = on_clock((start / 1000 + i / 25, i) for i in range(30))
    assert [i for i in chosen if i is not None] == list(range(30))


def test_a_frozen_picture_is_dropped_after_a_second():
    assert list(on_clock([(0, "a"), (3, "b")])) == ["a"] * 25 + [None] * 50 + ["b"]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[(f"a.{suffix}", "libx264") for suffix in ("mp4", "mkv", "ts", "flv", "avi", "h264")],
        ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"),
        ("a.wmv", "wmv2"),
    ],
)
def test_frames_come_once_each_and_in_order(tmp_path, name, codec):
    frames = [flat(100) for _ in range(30)]
    for index, frame in enumerate(frames):
        frame[:, 2 * index : 2 * index + 2] = 200
    reordering = {} if codec == "wmv2" else {"max_b_frames": 2}
    options = {"x264-params": "b-adapt=0:scenecut=0"} if codec == "libx264" else {}
    path = write_media(tmp_path / name, frames, codec=codec, options=options, **reordering)
    assert [image.mean(axis=0).argmax() // 2 for image in shown(path)] == list(range(30))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_pictures_are_turned_and_mirrored_as_tagged(tmp_path, turns, mirrored):
    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    [image] = shown(write_media(tmp_path / "a.mp4", [corners()], codec="libx264", prepare=tag))
    expected = np.rot90(corners()[..., 0], turns)
    assert np.abs(image - (expected[:, ::-1] if mirrored else expected)).mean() <= 2


def test_rows_that_are_stored_from_the_bottom_are_read(tmp_path):
    path = write_media(tmp_path / "a.nut", [corners()], codec="rawvideo", extradata=b"BottomUp\0")
    with av.open(path) as container:
        frame = next(container.decode(video=0))
        assert frame.planes[0].line_size < 0
        expected = frame.to_ndarray(format="gray")
    assert np.abs(shown(path)[0] - expected).max() <= 1


def test_wide_pixels_are_widened(tmp_path):
    path = tmp_path / "a.mp4"
    [image] = shown(
        write_media(path, [corners()], codec="libx264", sample_aspect_ratio=Fraction(2))
    )
    assert np.abs(image - corners()[..., 0].repeat(2, axis=1)).mean() < 5


def test_a_new_size_is_fitted_into_the_first(tmp_path):
    large = corners().repeat(2, axis=0).repeat(2, axis=1)
    first = write_media(tmp_path / "a.ts", [corners()] * 25, codec="libx264")
    second = write_media(tmp_path / "b.ts", [large] * 25, codec="libx264")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    images = shown(first)
    assert len(images) == 50
    assert np.abs(images[0] - images[-1]).mean() < 2


@pytest.mark.parametrize(("order", "first_row"), [("tff", 0), ("bff", 1)])
def test_interlaced_frames_show_their_earlier_field(tmp_path, order, first_row):
    frames = [flat(20, 128) for _ in range(6)]
    for index, frame in enumerate(frames):
        frame[first_row::2, 16 * index : 16 * index + 8] = 220
        frame[1 - first_row :: 2, 16 * index + 8 : 16 * index + 16] = 220
    graph = av.filter.Graph()
    source = graph.add_buffer(width=128, height=48, format="rgb24", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
    for index, frame in enumerate(frames):
        graph.push(av.VideoFrame.from_ndarray(frame))
        frames[index] = graph.pull()
    options = {"flags": "+ildct+ilme", "qp": "1"}
    images = shown(write_media(tmp_path / "a.ts", frames, codec="libx264", options=options))
    assert len(images) == 6
    for index, image in enumerate(images):
        assert image[4:-4, 16 * index + 4].min() > 200
        assert image[4:-4, 16 * index + 12].max() < 40


def test_a_cut_is_marked_and_steady_change_is_not(tmp_path):
    frames = [flat(level) for level in (10, 16, 22, 32, 42, 200, 200)]
    pictures = read_pictures(write_media(tmp_path / "a.mkv", frames), [])
    assert [index for index, picture in enumerate(pictures) if picture.cut] == [5]
