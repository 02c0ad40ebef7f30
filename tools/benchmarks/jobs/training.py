"""One step of each family of models: forward, backward and update, without the loader.

The peer named as a config is given `train CLIPS FRAMES`.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import torch

from avsr.models.allocator import keep_freed_memory
from avsr.models.device import uses_bfloat16
from avsr.train.objective import Objective
from avsr.train.optimizer import make_optimizer
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import multiplying
from tools.benchmarks.networks import Network
from tools.benchmarks.table import Row
from tools.benchmarks.timing import steady

# A config, and its batch's clips and frames.
_SMALL = [
    ("compact", 8, 75),
    ("lipnet_grid", 8, 75),
    ("hlr_net_grid", 4, 75),
    ("resnet_conformer_small", 8, 75),
    ("transducer", 8, 75),
    ("fusionnet_small", 8, 29),
    ("alsos_resnet_small", 8, 29),
    ("landmarks_concat_small", 8, 29),
    ("dctcn_small", 8, 29),
]
_LARGE = [
    ("lipnet", 8, 75),
    ("lcanet", 2, 75),
    ("tm_seq2seq", 1, 75),
    ("mstcn", 8, 29),
    ("auto_avsr_video", 2, 100),
]


def rows(bench: Bench) -> Iterator[Row]:
    keep_freed_memory()  # as a training does
    peer = cache(bench.peer)
    for cases in bench.sizes(_SMALL, _LARGE):
        for name, clips, frames in cases:
            network = Network(name, bench.seed)
            step, macs = training_step(network, clips, frames), 3 * clips * network.macs(frames)
            own = uses_bfloat16(network.config.train.precision, torch.device("cpu"))
            # A peer works in float32, so it also stands beside ours in that.
            for bfloat16 in sorted({own, own and name not in bench.peers}):
                timing = steady(partial(step, bfloat16))
                size = f"{clips} x {frames} frames, {'bfloat16' if bfloat16 else 'float32'}"
                beside = peer(name, "train", clips, frames) or multiplying(macs, bfloat16)
                yield Row(f"Training step, `{name}`", size, timing, beside)


def training_step(network: Network, clips: int, frames: int) -> Callable[[bool], None]:
    config, model = network.config, network.model()
    batch = model.collate(network.clips([frames] * clips), network.tokenizer)
    objective = Objective(model, network.views, config.augment)
    optimizer = make_optimizer(model, config.train.model_copy(update={"learning_rate": 1e-5}))

    def step(bfloat16: bool) -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            loss = objective(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), config.train.gradient_clip)
        optimizer.step()

    return step
