"""`released/` holds a tiny model of the toy corpus, as each release saved it."""

from pathlib import Path

import pytest
import torch

from avsr.recognizers.config import SavedConfig
from avsr.recognizers.loading import load_saved
from avsr.recognizers.training_record import TrainingRecord
from tests import toy

# What that release itself read from the clip below.
EXPECTED = {
    "0.1.0": {"v": ("up by", -7.357), "a": ("go in", -7.326), "av": ("up by", -7.329)},
    "0.2.0": {"v": ("up at", -7.879), "a": ("up at", -7.942), "av": ("up at", -7.901)},
    "0.3.0": {"v": ("up by", -0.315), "a": ("up by", -1.478), "av": ("up by", -0.393)},
    "fused-0.4.0": {"v": ("up by", -1.493), "a": ("up by", -4.59), "av": ("up by", -1.134)},
}


@pytest.mark.parametrize("release", EXPECTED)
def test_a_released_model_still_reads_as_it_did(release):
    folder = Path(__file__).parent / "released" / release
    recognizer = load_saved(folder, SavedConfig.read(folder).search, torch.device("cpu"))
    for view, (text, score) in EXPECTED[release].items():
        [[best]] = recognizer.recognize_nbest([toy.example("up by", 99)], view)
        assert (best.text, best.score) == (text, pytest.approx(score, abs=2e-3))


@pytest.mark.parametrize("release", EXPECTED)
def test_a_released_model_still_knows_its_training_clips(release):
    record = TrainingRecord.read(Path(__file__).parent / "released" / release)
    assert record.has_clip("train0") and record.has_speaker("s1")
    assert not record.has_clip("unseen0") and not record.has_speaker("s2")
