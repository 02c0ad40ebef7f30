import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.archive import Archive, write_archive
from avsr.errors import UserError

SHAPES = [(96, 96), (96, 96, 3), (50, 100, 3), (9, 11)]


def ramps(frames, shape):
    """Smooth pictures, of which no two frames or channels are alike."""
    time, down, right, *channel = np.indices((frames, *shape))
    return (time * 37 % 90 + down / 3 + right / 4 + 50 * sum(channel)).astype(np.uint8)


def stored(folder, crops):
    write_archive(folder / "mouth.scp", {"before": crops[:1], "talk": crops}, compress=True)
    return Archive(folder / "mouth.scp")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("frames", [0, 1, 8, 19])
def test_crops_come_back_nearly_as_they_were_and_black_stays_black(tmp_path, shape, frames):
    crops = ramps(frames, shape)
    crops[3:4] = 0
    read = stored(tmp_path, crops)["talk"]
    assert (read.shape, read.dtype) == (crops.shape, np.uint8)
    assert np.abs(read.astype(int) - crops).max(initial=0) <= 5
    assert not read[3:4].any()


@pytest.mark.parametrize("shape", SHAPES[:3])
@pytest.mark.parametrize("frames", [1, 17])
def test_even_noise_takes_no_more_than_1500_bytes_a_frame(tmp_path, shape, frames):
    noise = np.random.default_rng(0).integers(256, size=(frames, *shape), dtype=np.uint8)
    write_archive(tmp_path / "a.scp", {"a": noise}, compress=True)
    assert (tmp_path / "a.ark").stat().st_size <= len("a ") + 1500 * frames


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("crops"), ramps(27, (9, 11)))


@given(st.integers(-10, 35), st.integers(1, 40))
def test_rows_are_those_of_the_whole_with_zeros_outside(archive, start, count):
    padded = np.pad(archive["talk"], [(10, 50), (0, 0), (0, 0)])
    assert np.array_equal(archive.rows("talk", start, start + count), padded[10 + start :][:count])


@pytest.mark.parametrize("damage", ["cut short", "damaged"])
def test_a_segment_needs_only_its_own_strips_and_a_bad_one_is_named(tmp_path, damage):
    archive = stored(tmp_path, ramps(24, (96, 96)))
    whole, data = archive["talk"], (tmp_path / "mouth.ark").read_bytes()
    last = data.rindex(b"\xff\xd8\xff")
    rest = b"" if damage == "cut short" else bytes(len(data) - last)
    (tmp_path / "mouth.ark").write_bytes(data[:last] + rest)
    assert np.array_equal(archive.rows("talk", 9, 16), whole[9:16])
    with pytest.raises(UserError, match=f"mouth.ark: cannot read 'talk' .{damage}"):
        archive.rows("talk", 9, 17)
