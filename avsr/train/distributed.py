"""The processes (ranks) of one training run, one for each GPU. Only rank 0 logs and writes.

Lightning would start the other ranks by running the whole command again. Here they are handed only
the training function, so they need no lock and repeat no earlier stage. Torch is imported on use.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.connection import wait
from multiprocessing.queues import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from avsr.console import log
from avsr.errors import AvsrError, UserError, one_line
from avsr.parallel import end_with_parent, in_cluster_job

if TYPE_CHECKING:
    import torch
    from lightning.fabric import Fabric

_GRACE_SECONDS = 30  # for rank 0 to notice by itself that another has gone

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    """This process's place among the ranks, and what they exchange apart from gradients.

    Every rank must call `sum`, `max` and `gather` in the same order. They go through Gloo on the
    CPU, so that no rank has to wait for its GPU.
    """

    device: "torch.device"
    rank: int = 0
    count: int = 1
    nodes: int = 1
    port: int | None = None  # where ranks that were started on this machine meet

    @property
    def per_node(self) -> int:
        return self.count // self.nodes

    def sum(self, values: "torch.Tensor") -> "torch.Tensor":
        from torch import distributed

        if self.count > 1:
            distributed.all_reduce(values := values.clone(), group=self._cpu_group)
        return values

    def max(self, value: int) -> int:
        import torch

        if self.count == 1:
            return value
        largest, operation = torch.tensor(int(value)), torch.distributed.ReduceOp.MAX
        torch.distributed.all_reduce(largest, operation, self._cpu_group)
        return int(largest)

    def gather(self, value: Value) -> list[Value]:
        from torch import distributed

        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, self._cpu_group)
        return values

    @cached_property
    def _cpu_group(self) -> Any:
        from torch import distributed

        return distributed.new_group(backend="gloo")


def broadcast_buffers(model: "torch.nn.Module") -> None:
    """Give every rank the buffers of rank 0, such as its batch-norm statistics."""
    from torch import distributed

    for buffer in model.buffers():
        contiguous = buffer.contiguous()  # NCCL refuses others, such as a transposed filterbank
        distributed.broadcast(contiguous, 0)
        buffer.copy_(contiguous)


def launch_fabric(ranks: Ranks) -> "Fabric":
    """Join the process group of ranks that `on_ranks` or Slurm has started already."""
    from lightning.fabric import Fabric
    from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
    from lightning.fabric.strategies import DDPStrategy

    class OneMachine(LightningEnvironment):
        """It ignores the environment's variables, which may describe some other job."""

        creates_processes_externally = True
        main_address = "127.0.0.1"

        @property
        def main_port(self) -> int:
            return ranks.port or 0

        def local_rank(self) -> int:
            return ranks.rank

        def node_rank(self) -> int:
            return 0

    for name in ("lightning.fabric", "lightning.pytorch"):  # Fabric logs through both
        logging.getLogger(name).setLevel(logging.WARNING)
    under_slurm = ranks.count > 1 and not ranks.port
    fabric = Fabric(
        accelerator=ranks.device.type,
        devices=ranks.per_node,
        num_nodes=ranks.nodes,
        # A batch may lack a stream, and so leave that frontend's parameters unused.
        strategy=DDPStrategy(find_unused_parameters=True) if ranks.count > 1 else "auto",
        plugins=[SLURMEnvironment(auto_requeue=False) if under_slurm else OneMachine()],
    )
    fabric.launch()
    return fabric


Work = Callable[[Ranks], None]


def on_ranks(work: Work, gpus: int | None, nodes: int = 1) -> None:
    """Call `work` on every rank. In a cluster job they exist already, and each comes here."""
    from lightning.fabric.plugins.environments import SLURMEnvironment
    from lightning.fabric.plugins.environments.lightning import find_free_network_port

    from avsr.models.device import choose_device

    device, count = choose_device(gpus), (gpus or 1) * nodes
    if count == 1:
        work(Ranks(device))
    elif in_cluster_job():
        _run_rank(work, Ranks(device, SLURMEnvironment().global_rank(), count, nodes))
    elif nodes > 1 and device.type == "cuda":
        raise UserError(f"--num-nodes {nodes}: needs Slurm; choose it in cmd.sh, or use --ngpu")
    else:
        _run_as_rank_0(work, Ranks(device, 0, count, port=find_free_network_port()))


def _run_rank(work: Work, ranks: Ranks) -> None:
    from torch import distributed

    log.disabled = ranks.rank > 0
    work(ranks)
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _run_as_rank_0(work: Work, ranks: Ranks) -> None:
    context, pickled = multiprocessing.get_context("spawn"), pickle.dumps(work)
    errors: SimpleQueue[str] = context.SimpleQueue()
    others = [
        context.Process(
            target=_run_as_other_rank, args=(pickled, replace(ranks, rank=rank), errors)
        )
        for rank in range(1, ranks.count)
    ]
    for other in others:
        other.start()
    sentinels, ended = [other.sentinel for other in others], threading.Event()

    def watch() -> None:
        """A rank that waits for the GPU of a dead one is not told, and cannot be interrupted."""
        wait(sentinels)
        if not ended.wait(_GRACE_SECONDS):
            log.error(_cause(errors))
            os._exit(2)

    threading.Thread(target=watch, daemon=True).start()
    try:
        _run_rank(work, ranks)
    except RuntimeError:
        if wait(sentinels, 1):
            raise UserError(_cause(errors)) from None
        raise
    finally:
        ended.set()
        for other in others:
            other.kill()


def _run_as_other_rank(pickled: bytes, ranks: Ranks, errors: "SimpleQueue[str]") -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # rank 0 gets it too
    try:
        _run_rank(pickle.loads(pickled), ranks)
    except (AvsrError, OSError) as error:
        errors.put(one_line(error))
        os._exit(2)  # a tidy exit would wait for the other ranks
    threading.Event().wait()  # until rank 0, which has yet to save the model, ends it


def _cause(errors: "SimpleQueue[str]") -> str:
    unknown = "a training process died, perhaps out of memory; run the command again to resume"
    return unknown if errors.empty() else errors.get()
