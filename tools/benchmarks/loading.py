"""How training starts and loads at scale. Times are CPU seconds, so other load matters little.

loading.py index OUT --utterances N   a made-up corpus of LRS3's shape, as stage 1 leaves it
loading.py start OUT [--config C]     `avsr train` up to its first batch (run `avsr features` first)
loading.py memory OUT                 a forked loader worker's own memory through an epoch
loading.py speed OUT                  one core's frames a second, from any --out after stage 2
"""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.archive import write_archive
from avsr.data.manifest import Manifest, Split, segment_id
from avsr.data.table import read_table
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.stages import write_stamp
from avsr.workflows.layout import Layout

if TYPE_CHECKING:
    from avsr.data.loading import Batches

WORDS, WORD_FRAMES, PARTS = 28, 8, 2  # an utterance's words, and a recording's utterances
VOCABULARY = 4096
TABLES = "text", "utt2spk", "video.scp", "segments", "ctm"


def write_index(layout: Layout, utterances: int) -> None:
    """Every recording is the same few seconds in the archives."""
    rng, seconds = np.random.default_rng(0), WORDS * WORD_FRAMES / FPS
    words = ["".join(rng.choice(list("ETAOINSHRD"), rng.integers(2, 8))) for _ in range(VOCABULARY)]
    times = [f" 1 {n * WORD_FRAMES / FPS:.3f} {WORD_FRAMES / FPS:.3f} " for n in range(WORDS)]
    sentences = [rng.choice(words, WORDS).tolist() for _ in range(VOCABULARY)]
    timings = ["".join(f"#{t}{w}\n" for t, w in zip(times, x, strict=True)) for x in sentences]
    recordings = []
    sizes = {"dev": 1000, "test_test": 1000, "train": utterances}
    for name, size in sizes.items():
        (folder := layout.data / "full" / name).mkdir(parents=True)
        with ExitStack() as stack:
            text, speakers, videos, segments, ctm = (
                stack.enter_context((folder / table).open("w")) for table in TABLES
            )
            for number in range(size):
                talk, part = f"{name}_{number // 32:011}", number % PARTS
                key = segment_id(recording := f"{talk}_{number % 32 // PARTS:05}", part)
                text.write(f"{key} {' '.join(sentences[number % VOCABULARY])}\n")
                speakers.write(f"{key} {talk}\n")
                segments.write(
                    f"{key} {recording} {part * seconds:.3f} {(part + 1) * seconds:.3f}\n"
                )
                ctm.write(timings[number % VOCABULARY].replace("#", key))
                if not part:
                    videos.write(f"{recording} /corpora/lrs3/{talk}/{number}.mp4\n")
                    recordings.append(recording)
    for table in TABLES[:-1]:
        sets = (layout.data / "full" / name / table for name in sizes)
        write_text(layout.data / "all" / table, "".join(path.read_text() for path in sets))
    split = Split(name="full", protocols=["test"], comparable=False, note="Made up.")
    Manifest(corpus="index", synthetic=True, splits=[split]).write(layout.data)

    frames = PARTS * WORDS * WORD_FRAMES
    crops = {"mouth": np.full((frames, 96, 96), 99, np.uint8), "found": np.ones(frames, bool)}
    sound = {"audio": rng.integers(-999, 999, frames * SAMPLES_PER_FRAME, np.int16)}
    for folder, arrays in ((layout.crops(CropSpec()), crops), (layout.audio, sound)):
        write_text(folder / "utt2num_frames", "".join(f"{key} {frames}\n" for key in recordings))
        write_text(folder / "failed", "")
        for name, array in arrays.items():
            write_archive(index := folder / f"{name}.scp", {"one": array}, name == "mouth")
            entry = read_table(index)["one"]
            write_text(index, "".join(f"{key} {entry}\n" for key in recordings))
        write_stamp(folder, "index")


def time_start(layout: Layout, config: str) -> None:
    """This process becomes `avsr train`, and ends at the network's first call."""
    from avsr.cli.main import main
    from avsr.train.objective import Objective

    def stop(*_: Any, **__: Any) -> None:
        print(f"first batch after {time.process_time():.1f} s", flush=True)
        os._exit(0)

    mock.patch.object(Objective, "__call__", stop).start()
    sys.argv = ["avsr", "train", "--out", str(layout.out), "--config", config, "--ngpu", "0"]
    main()


def training_batches(layout: Layout, name: str) -> "Batches":
    from avsr.data.loading import Batches
    from avsr.data.usable import usable
    from avsr.data.utterances import Utterances
    from avsr.text.tokenizer import Tokenizer
    from avsr.workflows.dump import Dump
    from avsr.workflows.experiment import Experiment
    from avsr.workflows.features import fitted

    experiment, split = Experiment.named(name), Manifest.read(layout.data).splits[0].name
    config, streams = experiment.config, experiment.streams
    store = Dump.of(layout, config.crop, streams).store
    tokenizer = Tokenizer.load(config.tokens, fitted(layout, split, config))
    clips = usable(Utterances.read(layout.data / split / "train"), store, "train", streams)
    return Batches(clips, store, tokenizer, config.augment, streams)


def load(batches: "Batches", clips: np.ndarray, batch_size: int = 16) -> int:
    """Returns the number of frames."""
    from avsr.data.plans import BatchPlan

    groups = np.array_split(clips, -(-len(clips) // batch_size))
    loaded = (batches[BatchPlan((n,), group.tolist())] for n, group in enumerate(groups))
    return sum(int(next(iter(batch.streams.values())).lengths.sum()) for batch in loaded)


def watch_memory(batches: "Batches", clips: int | None) -> None:
    """Linux only. The pages that a worker has written to are those that it does not share."""
    from avsr.train.feed import start_worker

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


def time_loading(batches: "Batches", clips: int | None) -> None:
    order = np.random.default_rng(0).permutation(len(batches.utterances))[:clips]
    load(batches, order[:16])
    began = time.process_time()
    print(f"{load(batches, order) / (time.process_time() - began):.0f} frames a second")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=["index", "start", "memory", "speed"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--utterances", type=int, help="to make up, or to load (default: all)")
    parser.add_argument("--config", default="auto_avsr_video")
    options = parser.parse_args()
    layout = Layout(options.out)
    if options.task == "index":
        write_index(layout, options.utterances or 150_000)
    elif options.task == "start":
        time_start(layout, options.config)
    else:
        measure = watch_memory if options.task == "memory" else time_loading
        measure(training_batches(layout, options.config), options.utterances)


if __name__ == "__main__":
    main()
