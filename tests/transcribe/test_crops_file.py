import numpy as np
import pytest

from avsr.errors import UserError
from avsr.face.scene import streams_of
from avsr.face.spec import CropSpec
from avsr.transcribe.crops_file import read_window

SPEC = CropSpec()


def write_arrays(folder, **more):
    mouth, found, audio = np.ones((2, 96, 96), np.uint8), np.ones(2, bool), np.zeros(1280)
    np.savez(folder / "a.npz", mouth=mouth, found=found, audio=audio, **more)
    return folder / "a.npz"


def test_arrays_give_landmarks_only_if_asked(tmp_path):
    points = np.random.default_rng(0).normal(size=(2, 68, 2))
    path = write_arrays(tmp_path, points=points)
    again = streams_of(read_window(path, SPEC, landmarks=True).scenes, 1)["landmarks"]
    assert again.dtype == np.float32 and np.allclose(again, points)
    assert streams_of(read_window(path, SPEC).scenes, 1).keys() == {"video", "found"}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, save):
    path = tmp_path / "a.npz"
    save(path, mouth=np.arange(128, dtype=np.uint8), found=np.ones(2, bool), audio=np.zeros(1280))
    whole, refused = path.read_bytes(), 0
    for at in range(200):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            read_window(path, None)
        except UserError as error:
            refused += "is damaged" in str(error)
    assert refused > 50


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"landmarks": np.ones((2, 68, 2))},
        {"points": np.ones((3, 68, 2))},
        {"points": np.full((2, 68, 2), np.nan)},
        {"points": np.full((2, 68, 2), "1")},
    ],
)
def test_missing_or_wrong_points_matter_only_to_a_model_that_reads_them(tmp_path, more):
    path = write_arrays(tmp_path, **more)
    assert len(read_window(path, SPEC).scenes) == 2
    with pytest.raises(UserError, match=r"a.npz: .*'points'.*--config"):
        read_window(path, SPEC, landmarks=True)
