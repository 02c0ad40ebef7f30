"""Trains the included model, `grid`: the default config on every clip of a copy of GRID.

    python -m tools.included_model CORPUS OUT [--unseen-speakers s2,s3]

The model is written to OUT/grid with float16 weights. With `--unseen-speakers`, those speakers are
left out of training and scored, which is how the figures of docs/named_models.md were measured.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

from safetensors.torch import load_file, save

from avsr.corpora.grid.corpus import Grid
from avsr.corpora.protocols import HoldOut, Partition, hold_back
from avsr.data.directory import Utterance

_GRAMMAR = Path(__file__).parents[1] / "egs/grid/conf/grammar.txt"


class AllOfGrid(Grid):
    """GRID with a dev set, and with no test set except any unseen speakers."""

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        unseen = [each for each in utterances if each.speaker in hold_out.speakers]
        tests = {"unseen": unseen} if unseen else {}
        return [hold_back("whole", utterances, tests, "Not comparable with published figures.")]


def copy_in_float16(model: Path, copy: Path) -> None:
    """Copy a saved model with its matrices in float16. Statistics and biases keep their range."""
    shutil.copytree(model, copy, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    weights = load_file(model / "model.safetensors")
    halved = {
        key: value.half() if value.ndim > 1 and value.is_floating_point() else value
        for key, value in weights.items()
    }
    (copy / "model.safetensors").write_bytes(save(halved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--unseen-speakers")
    arguments = parser.parse_args()

    def avsr(*words: object) -> None:
        subprocess.run(["avsr", *map(str, words), "--out", arguments.out], check=True)

    unseen = ["--unseen-speakers", arguments.unseen_speakers] if arguments.unseen_speakers else []
    avsr("prepare", "tools.included_model:AllOfGrid", "--corpus", arguments.corpus, *unseen)
    avsr("roi", "--config", "compact")
    avsr("features", "--config", "compact")
    avsr("train", "--config", "compact", "--grammar", _GRAMMAR)
    copy_in_float16(arguments.out / "exp/compact/whole/model", arguments.out / "grid")
    if unseen:
        avsr("decode", "--model", arguments.out / "grid", "--tag", "grid")
        avsr("report", "--tag", "grid")


if __name__ == "__main__":
    main()
