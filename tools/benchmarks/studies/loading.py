"""A loader worker's own memory through an epoch, and one core's frames a second."""

import argparse
import os
import time
from pathlib import Path

import numpy as np

from avsr.data.filtering import filter_utterances
from avsr.data.loading import Batches
from avsr.data.manifest import Manifest
from avsr.data.sampler import BatchPlan
from avsr.data.table import read_table
from avsr.data.utterances import Utterances
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import Experiment
from avsr.recipe.features import tokens_and_statistics
from avsr.recipe.layout import Layout
from avsr.text.tokenizer import Tokenizer
from avsr.train.data_loader import start_worker
from tools.benchmarks.large_corpora import write_index


def training_batches(layout: Layout, name: str) -> Batches:
    experiment, split = Experiment.named(name), Manifest.read(layout.data).splits[0].name
    config, streams = experiment.config, experiment.streams
    store = Dump.of(layout, config.crop, streams).store
    tokenizer = Tokenizer.load(config.tokens, tokens_and_statistics(layout, split, config))
    clips, _ = filter_utterances(Utterances.read(layout.data / split / "train"), store, streams)
    return Batches(clips, store, tokenizer, config.augment, streams)


def load(batches: Batches, clips: np.ndarray, batch_size: int = 16) -> int:
    """Returns the number of frames."""
    groups = np.array_split(clips, -(-len(clips) // batch_size))
    loaded = (batches[BatchPlan((n,), group.tolist())] for n, group in enumerate(groups))
    return sum(int(next(iter(batch.streams.values())).lengths.sum()) for batch in loaded)


def watch_memory(batches: Batches, clips: int | None) -> None:
    """Linux only. The pages that a worker has written to are those that it does not share."""
    if os.fork():
        os.wait()
        return
    start_worker()
    order = np.random.default_rng(0).permutation(len(batches.utterances))[:clips]
    for number, part in enumerate(np.array_split(order, 10), 1):
        load(batches, part)
        sizes = read_table(Path("/proc/self/smaps_rollup"))
        print(f"{10 * number}% of {len(order)} clips: {sizes['Private_Dirty:']}", flush=True)
    os._exit(0)


def time_loading(batches: Batches, clips: int | None) -> None:
    order = np.random.default_rng(0).permutation(len(batches.utterances))[:clips]
    load(batches, order[:16])
    began = time.process_time()
    print(f"{load(batches, order) / (time.process_time() - began):.0f} frames a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["memory", "speed"])
    parser.add_argument("out", type=Path, help="a recipe's, after stage 1; or new, to make one up")
    parser.add_argument("--utterances", type=int, help="to load (default: all)")
    parser.add_argument("--config", default="auto_avsr_video")
    options = parser.parse_args()
    layout = Layout(options.out)
    if not layout.out.exists():
        write_index(layout, 150_000, seed=0)
    measure = watch_memory if options.task == "memory" else time_loading
    measure(training_batches(layout, options.config), options.utterances)


if __name__ == "__main__":
    main()
