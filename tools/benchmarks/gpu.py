"""Frames a second of training and of search on a GPU, beside plain eager PyTorch.

The plain runs are the same network in float32 and in float16, with torch's default
AdamW, and searching one clip at a time. Weights and clips are random; the loader is left out.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from lightning.fabric.utilities import move_data_to_device
from lightning_utilities import apply_to_collection
from torch.utils.flop_counter import FlopCounterMode

from avsr.data.batch import Batch
from avsr.data.example import Example
from avsr.models.model import Model
from avsr.models.speed import prepare_for_training
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.train.objective import Objective
from avsr.train.optimizer import make_optimizer
from tools.benchmarks.networks import MOST_TOKENS, Network

# The frames of each batch's longest clip, and the clips in a batch.
SHAPES = {
    "resnet_conformer": [(75, 32), (60, 32)],
    "auto_avsr_video": [(100, 16), (50, 32), (200, 8), (400, 4), (145, 11)],
    "mstcn": [(29, 32)],
}
MODES = ("avsr", "float32", "float16")


class OnDevice(Network):
    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name)
        self.device = device
        self.groups = [
            self.clips([longest - row % (longest // 10) for row in range(clips)])
            for longest, clips in SHAPES[name]
        ]
        self.frames = sum(len(each) for group in self.groups for each in group)

    def model(self) -> Model:
        with self.device:
            return super().model()

    def batches(self, model: Model) -> list[Batch]:
        batches = [model.collate(group, self.tokenizer) for group in self.groups]
        pinned = self.device.type == "cuda"
        return apply_to_collection(batches, torch.Tensor, lambda x: x.pin_memory() if pinned else x)

    def operations(self) -> float:
        """Of one pass over the batches, forward and backward."""
        model = self.model()
        with FlopCounterMode(display=False) as counter:
            for batch in self.batches(model):
                objective = Objective(model, self.views)
                objective(move_data_to_device(batch, self.device)).backward()
        return counter.get_total_flops()

    def training(self, mode: str) -> Callable[[], None]:
        """One pass over the batches."""
        model, settings, kind = self.model(), self.config.train, self.device.type
        optimizer: torch.optim.Optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
        torch.backends.cuda.enable_cudnn_sdp(True)  # torch's default, which ours turns off
        if mode == "avsr":
            prepare_for_training(model, self.device, settings.compile)
            optimizer = make_optimizer(model, settings.model_copy(update={"learning_rate": 1e-5}))
        objective = Objective(model, self.views, self.config.augment)
        scaler, batches = torch.GradScaler(kind, enabled=mode == "float16"), self.batches(model)
        half = torch.float16 if mode == "float16" else torch.bfloat16

        def run() -> None:
            for batch in batches:
                with torch.autocast(kind, half, mode != "float32"):
                    loss = objective(move_data_to_device(batch, self.device))
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(model.parameters(), settings.gradient_clip)
                scaler.step(optimizer)
                scaler.update()

        return run

    def search(self, mode: str) -> tuple[Callable[[], object], int]:
        """Recognition from crops to timed words, and its number of frames."""
        saved, first = self.saved(), self.groups[0]
        changes = {"max_tokens": MOST_TOKENS, "precision": "auto" if mode == "avsr" else "fp32"}
        search = self.config.search.model_copy(update=changes)
        reader = (_Float16 if mode == "float16" else NeuralRecognizer)(saved, search, self.device)
        batches: Sequence[list[Example]] = [[each] for each in first[:3]]
        if mode == "avsr":
            clips = reader.batch_frames // len(first[0])
            batches = [list(itertools.islice(itertools.cycle(first), clips))]
        frames = sum(len(each) for batch in batches for each in batch)
        return lambda: [reader.recognize(batch, self.views[-1]) for batch in batches], frames


class _Float16(NeuralRecognizer):
    @contextmanager
    def inference(self, frames: int = 0, memory_settings: str = "") -> Iterator[None]:
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16):
            yield


def seconds(run: Callable[[], object], least: float = 1.5) -> float:
    """The mean of as many runs as fill `least` seconds, after two to warm up."""
    run(), run()
    torch.cuda.synchronize()
    started, runs = time.perf_counter(), 0
    while time.perf_counter() < started + least:
        run()
        runs += 1
    torch.cuda.synchronize()
    return (time.perf_counter() - started) / runs


def peak_rate(device: torch.device) -> float:
    """Operations a second of a large product in bfloat16."""
    matrix = torch.randn(8192, 8192, dtype=torch.bfloat16, device=device)
    return 2 * len(matrix) ** 3 / seconds(lambda: (matrix @ matrix)[0, 0].item(), 0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", nargs="+", choices=SHAPES, default=list(SHAPES))
    device = torch.device("cuda")
    names, peak = parser.parse_args().config, peak_rate(device)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: {peak / 1e12:.0f} TFLOP/s")
    print("config | mode | training frames/s | share of peak | GB | search frames/s")
    for name in names:
        bench = OnDevice(name, device)
        operations = bench.operations()
        for mode in MODES:
            torch.cuda.reset_peak_memory_stats()
            trained, memory = seconds(bench.training(mode)), torch.cuda.max_memory_allocated()
            search, frames = bench.search(mode)
            print(
                f"{name} | {mode} | {bench.frames / trained:.0f} | "
                f"{operations / trained / peak:.1%} | {memory / 2**30:.1f} | "
                f"{frames / seconds(search, 0.5):.0f}",
                flush=True,
            )
            del search  # or its network would count in the next peak


if __name__ == "__main__":
    main()
