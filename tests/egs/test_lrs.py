"""The LRS recipes as a user runs them."""

import json

import numpy as np
import pytest

from avsr.data.directory import stable_ids
from avsr.data.table import read_table
from avsr.media.write import write_clip
from avsr.recognizers.training_record import TrainingRecord
from tests.corpora.test_lrs import put
from tests.egs.test_grid import ROOT, run
from tests.recognizers.checkpoints import checkpoint
from tests.recognizers.test_importer import imported

pytestmark = pytest.mark.slow


def rows_after(recipe, tmp_path, *options):
    result = run("--out", "out", *options, cwd=tmp_path, script=ROOT / f"egs/{recipe}/run.sh")
    assert result.returncode == 0, result.stderr
    [results] = (tmp_path / "out/exp").glob("*/results.json")
    return json.loads(results.read_text())


def test_the_demo_goes_through_every_feature(tmp_path):
    put(tmp_path / "teacher.yaml", "base: demo_lrs_teacher\ntrain: {streams: [a]}\n")
    own = "{streams: [a], init: teacher.yaml, pseudo_labels: {teacher: teacher.yaml}}"
    put(tmp_path / "student.yaml", f"base: demo_lrs\ntrain: {own}\n")
    [row] = rows_after("lrs2", tmp_path, "--config", "student.yaml", "--snr", "clean")
    assert row["synthetic"] and not row["comparable"] and row["search"] == "prefix+lm"
    assert row["utterances"] == 16 and row["wer"] < 50
    folder = tmp_path / "out/exp/student/partial"
    assert (folder / "model/sentencepiece.model").is_file()
    labelled = stable_ids(folder / "pseudo_labels", read_table(folder / "pseudo_labels/text"))
    assert labelled and all(map(TrainingRecord.read(folder / "model").has_clip, labelled))


def test_an_imported_checkpoint_is_scored_on_a_prepared_test_set(tmp_path):
    weights = checkpoint()
    for layer in ("ctc.ctc_lo", "decoder.output_layer"):
        weights[f"{layer}.bias"][2] = 50  # it says GO
    imported(tmp_path / "model", weights)
    video = "lrs3_video_seg16s/test/talk/00001.mp4"
    put(tmp_path / "crops/labels/lrs3_test_transcript_lengths_seg16s.csv", f"lrs3,{video},8,2\n")
    put(tmp_path / "crops/lrs3/lrs3_text_seg16s/test/talk/00001.txt", "GO")
    put(tmp_path / "crops/lrs3" / video)
    write_clip(tmp_path / "crops/lrs3" / video, np.zeros((8, 96, 96, 3), np.uint8), np.zeros(5120))
    options = "--model", "model/out", "--snr", "clean", "--set", "search.max_tokens=1"
    [row] = rows_after("lrs3", tmp_path, "--corpus", "crops", *options)
    assert (row["wer"], row["failed"], row["comparable"]) == (0, 0, False)
    assert rows_after("lrs3", tmp_path, "--stage", 4, *options) == [row]
