"""A vocabulary of two drawn phrases as 0.3.0 enrolled it, with ten components to keep it small."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from avsr.data.example import Example
from avsr.errors import UserError
from avsr.personalise.enrolment.stored_takes import load_takes
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from tests.personalise.enrolment.test_enrol import files_holding, read, record, taught
from tests.recognizers.mouths import mouthed

RELEASED = Path(__file__).parents[2] / "recognizers" / "released" / "enrolled-0.3.0"
TAKES = [mouthed(shapes, 99, 15, 15) for shapes in ("aoi", "imo")]


def test_it_still_reads_as_that_release_did():
    crops = np.concatenate(TAKES)
    example = Example("", {"video": crops, "found": np.ones(len(crops), bool)})
    (words,) = EnrolledRecognizer.load(RELEASED).recognize([example], "v")
    assert [(x.word, x.start, x.end) for x in words] == [("νερό", 0.28, 1.56), ("no", 2.2, 3.24)]
    assert [x.confidence for x in words] == pytest.approx([0.8317, 0.8523], abs=2e-3)


def test_a_phrase_can_be_added_to_it(tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    report = taught(record(tmp_path / "new", {"yes": "omia"}, 1), out)
    assert report.takes == {"no": 1, "yes": 1, "νερό": 1}
    assert read(out, *TAKES) == ["νερό", "no"]


def test_adding_to_it_moves_its_pictures_out_and_forgetting_deletes_them(tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    old = {take.phrase: take for take in load_takes(RELEASED)}
    taught(record(tmp_path / "new", {"yes": "omia"}, 1), out)
    for take in old.values():
        [file] = files_holding(take.crops.tobytes(), tmp_path)
        assert file.is_relative_to(tmp_path / "out.private")
    taught(None, out, forget=["no"])
    assert not files_holding(old["no"].crops.tobytes(), tmp_path)
    assert (out / "notes.txt").read_text() == "mine"


def test_a_copy_without_its_takes_cannot_be_added_to(tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "out", ignore=shutil.ignore_patterns("takes.*"))
    with pytest.raises(UserError, match="phrases learnt before would be lost"):
        taught(record(tmp_path / "new", {"yes": "omia", "help": "oiam"}, 1), out)
    assert read(out, *TAKES) == ["νερό", "no"]
