import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from avsr.errors import UserError
from avsr.media.audio import SOUND_BLOCK, read_audio
from avsr.media.source import ArraySource, FileSource
from tests.media.builders import flat, tone, write_media


@pytest.mark.parametrize(
    "sounds",
    [
        [(0, tone(1.3, (0.5, -0.5)))],
        [(0, tone(0.5, (3.0,)))],
        [(0.3, tone(0.2)), (9.9, tone(0.3)), (45, tone(0.2))],
    ],
    ids=["opposite phase", "too loud", "gaps"],
)
def test_streamed_sound_equals_the_whole(tmp_path, sounds):
    path = write_media(tmp_path / "a.mkv", [flat(0)], sounds=sounds)
    blocks = list(FileSource(path).sound())
    assert {len(block) for block in blocks[:-1]} <= {SOUND_BLOCK}
    assert np.array_equal(np.concatenate(blocks), read_audio(path))


def test_streamed_sound_holds_little_even_across_a_long_gap(tmp_path):
    source = FileSource(write_media(tmp_path / "a.mkv", sounds=[(0, tone(1)), (600, tone(1))]))
    tracemalloc.start()
    seconds = sum(1 for _ in source.sound())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == 601
    assert peak < 12e6  # the whole is 77 MB


def test_a_missing_stream_is_empty(tmp_path):
    assert not list(FileSource(write_media(tmp_path / "a.mkv", [flat(0)] * 5)).sound())
    assert not list(ArraySource(samples=np.zeros(100)).pictures())


def test_too_large_a_picture_is_refused_on_opening(tmp_path):
    with pytest.raises(UserError, match="limit is 8192"):
        FileSource(write_media(tmp_path / "a.mkv", [flat(0, 8200, 16)] * 5))


@pytest.mark.parametrize("grey", [False, True])
def test_arrays_are_put_on_the_clock(grey):
    frames = np.array([flat(5 * index) for index in range(50)])
    samples = (32767 * tone(1, (0.5, 0.5))).T.astype(np.int16)
    source = ArraySource(frames[..., 0] if grey else frames, samples, fps=50, sample_rate=48_000)
    levels = [picture.rgb()[10, 10, 0] for picture in source.pictures()]
    assert levels == pytest.approx(range(0, 250, 10), abs=1)
    sound = np.concatenate(list(source.sound()))
    assert sound[50:-50] == pytest.approx(tone(1, [0.5], 16_000)[0, 50:-50], abs=0.01)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "give frames, samples or both"),
        ({"frames": np.zeros((2, 16, 16, 3))}, "give uint8"),
        ({"frames": np.zeros((2, 3, 16, 16), np.uint8)}, "give uint8"),
        ({"frames": flat(0)}, "give uint8"),
        ({"frames": [flat(0), flat(0, 32)]}, "differ in size"),
        ({"samples": np.zeros((2, 16_000))}, r"\(N, channels\)"),
        ({"samples": np.zeros(9), "sample_rate": 16}, "in Hz"),
    ],
)
def test_arrays_of_the_wrong_form_are_refused(arrays, cause):
    with pytest.raises(UserError, match=cause):
        ArraySource(**arrays)


@pytest.mark.skipif(sys.platform != "linux", reason="counts native threads in /proc")
def test_gaps_in_the_sound_leave_no_native_threads(tmp_path):
    sounds = [(at / 2, tone(0.2)) for at in range(20)]
    path = write_media(tmp_path / "a.mkv", [flat(0)], sounds=sounds)
    before = len(list(Path("/proc/self/task").iterdir()))
    list(FileSource(path).sound())
    assert len(list(Path("/proc/self/task").iterdir())) <= before
