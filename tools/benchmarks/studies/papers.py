"""Trains the papers' full-size models on a prepared corpus, and prints their speed and WER.

    python -m tools.benchmarks.studies.papers OUT                    # after stage 0 in OUT

To train on another machine, make one small file of the prepared data, and take it there:

    python -m tools.benchmarks.studies.papers OUT --pack grid.zip
    python -m tools.benchmarks.studies.papers NEW --unpack grid.zip

Training that is interrupted resumes when the command is given again.
"""

import argparse
import json
import statistics
import sys
from contextlib import redirect_stdout
from pathlib import Path

import torch

from avsr.cli.main import main as avsr
from avsr.data.table import read_table
from avsr.models.device import choose_device
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import Experiment
from avsr.recipe.layout import Layout

GRAMMAR = Path(__file__).parents[3] / "egs/grid/conf/grammar.txt"
HEADING = """\
| Config | Epochs | Training (min) | Clips a second | Test set | Streams | WER (%) |
|---|--:|--:|--:|---|---|--:|"""


def train_and_score(layout: Layout, config: str, overrides: list[str], grammar: Path) -> str:
    """Run stages 3 to 5 with clean audio, and return the experiment's tag."""
    tag, settings = Experiment.named(config, overrides).tag, [f"--set={x}" for x in overrides]
    for command in (
        ["train", f"--config={config}", f"--grammar={grammar}", *settings],
        ["decode", f"--tag={tag}", "--snr=clean", *settings],
        ["report", f"--tag={tag}"],
    ):
        with redirect_stdout(sys.stderr):
            if status := avsr([*command, f"--out={layout.out}"]):
                sys.exit(status)
    return tag


def table_rows(layout: Layout, tag: str) -> list[str]:
    """One row for each test set and input. The speed is that of the median epoch."""
    rows = []
    for result in json.loads((layout.experiment(tag) / "results.json").read_text()):
        model = layout.experiment(tag) / result["model"]
        seconds = [epoch["seconds"] for epoch in json.loads((model / "history.json").read_text())]
        clips = len(read_table(layout.data / model.parent.name / "train" / "text"))
        rows.append(
            f"| {tag} | {len(seconds)} | {sum(seconds) / 60:.1f} "
            f"| {clips / statistics.median(seconds):.0f} "
            f"| {result['protocol']} ({result['utterances']} clips), {result['search']} "
            f"| {result['streams']} | {result['wer']:.2f} |"
        )
    return rows


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--config", default="lipnet,hlr_net,resnet_conformer", metavar="A[,B]")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--grammar", type=Path, default=GRAMMAR)
    parser.add_argument("--pack", type=Path, metavar="FILE.zip", help="write it, and do not train")
    parser.add_argument("--unpack", type=Path, metavar="FILE.zip", help="if OUT is not prepared")
    args = parser.parse_args(arguments)
    layout, configs = Layout(args.out), args.config.split(",")

    if args.pack:
        from tools.benchmarks.studies.packing import pack

        experiments = [Experiment.named(name, args.set) for name in configs]
        dumps = [Dump.of(layout, each.config.crop, each.streams) for each in experiments]
        pack(layout, {x for each in dumps for x in (each.crops, each.audio) if x}, args.pack)
        return
    if args.unpack and not layout.data.exists():
        from tools.benchmarks.studies.packing import unpack

        unpack(args.unpack, layout)

    on_gpu = choose_device().type == "cuda"
    print(f"On {torch.cuda.get_device_name() if on_gpu else 'the CPU'}, torch {torch.__version__}")
    print(f"\n{HEADING}", flush=True)
    for config in configs:
        tag = train_and_score(layout, config, args.set, args.grammar)
        print(*table_rows(layout, tag), sep="\n", flush=True)


if __name__ == "__main__":
    main()
