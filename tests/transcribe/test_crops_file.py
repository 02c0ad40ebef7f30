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
