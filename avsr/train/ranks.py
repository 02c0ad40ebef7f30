"""The processes of one training run: one a GPU. Only rank 0 speaks and writes.

Lightning would start the others by running the whole command again. Here they are given the one
fit, so they need no lock and repeat no earlier work. Torch is imported on use.
"""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from multiprocessing.queues import SimpleQueue
from typing import TYPE_CHECKING

from avsr.console import log
from avsr.errors import AvsrError, UserError, one_line
from avsr.parallel import end_with_parent, in_cluster_job

if TYPE_CHECKING:
    import torch

_GRACE = 30  # seconds for rank 0 to notice by itself that another has gone


@dataclass(frozen=True)
class Ranks:
    device: "torch.device"
    rank: int = 0
    count: int = 1
    nodes: int = 1
    port: int | None = None  # where ranks that were started on this machine meet

    @property
    def on_node(self) -> int:
        return self.count // self.nodes


Work = Callable[[Ranks], None]


def on_ranks(work: Work, gpus: int | None, nodes: int = 1) -> None:
    """Call `work` on every rank. In a cluster job they exist already, and each comes here."""
    from lightning.fabric.plugins.environments.lightning import find_free_network_port
    from lightning.pytorch.plugins.environments import SLURMEnvironment

    from avsr.models.device import choose_device

    device, count = choose_device(gpus), (gpus or 1) * nodes
    if count == 1:
        work(Ranks(device))
    elif in_cluster_job():
        _take_part(work, Ranks(device, SLURMEnvironment().global_rank(), count, nodes))
    elif nodes > 1 and device.type == "cuda":
        raise UserError(f"--num-nodes {nodes}: needs Slurm; choose it in cmd.sh, or use --ngpu")
    else:
        _lead(work, Ranks(device, 0, count, port=find_free_network_port()))


def _take_part(work: Work, ranks: Ranks) -> None:
    from torch import distributed

    log.disabled = ranks.rank > 0
    work(ranks)
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _lead(work: Work, ranks: Ranks) -> None:
    context, pickled = multiprocessing.get_context("spawn"), pickle.dumps(work)
    errors: SimpleQueue[str] = context.SimpleQueue()
    others = [
        context.Process(target=_follow, args=(pickled, replace(ranks, rank=rank), errors))
        for rank in range(1, ranks.count)
    ]
    for other in others:
        other.start()
    sentinels, ended = [other.sentinel for other in others], threading.Event()

    def watch() -> None:
        """A rank that waits for the GPU of a dead one is not told, and cannot be interrupted."""
        wait(sentinels)
        if not ended.wait(_GRACE):
            log.error(_cause(errors))
            os._exit(2)

    threading.Thread(target=watch, daemon=True).start()
    try:
        _take_part(work, ranks)
    except RuntimeError:
        if wait(sentinels, 1):
            raise UserError(_cause(errors)) from None
        raise
    finally:
        ended.set()
        for other in others:
            other.kill()


def _follow(pickled: bytes, ranks: Ranks, errors: "SimpleQueue[str]") -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # rank 0 gets it too
    try:
        _take_part(pickle.loads(pickled), ranks)
    except (AvsrError, OSError) as error:
        errors.put(one_line(error))
        os._exit(2)  # a tidy exit would wait for the other ranks
    threading.Event().wait()  # until rank 0, which has yet to save the model, ends it


def _cause(errors: "SimpleQueue[str]") -> str:
    unknown = "a training process died, perhaps out of memory; run the command again to resume"
    return unknown if errors.empty() else errors.get()
