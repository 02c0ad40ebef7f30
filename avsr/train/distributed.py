"""Communication among the processes (ranks) of a training run. Only rank 0 logs and saves."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch
    from lightning.fabric import Fabric

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    """This process's rank, the world size (`count`), and collectives for counts and metrics.

    Every rank must call `sum`, `max` and `gather` in the same order. They go through Gloo on the
    CPU, so that no rank has to wait for its GPU.
    """

    device: "torch.device"
    rank: int = 0
    count: int = 1
    nodes: int = 1
    split_batches: bool = False  # each rank gets a slice of every batch, not whole batches
    rendezvous: Path | None = None  # the `FileStore` of ranks that this machine started itself

    @property
    def per_node(self) -> int:
        return self.count // self.nodes

    @property
    def batches_at_once(self) -> int:
        """How many different batches the ranks work on at the same time."""
        return 1 if self.split_batches else self.count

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

        return None if self.device.type == "cpu" else distributed.new_group(backend="gloo")


def broadcast_from_rank_0(tensors: Iterable["torch.Tensor"]) -> None:
    """Give every rank the values of rank 0, such as its batch-norm statistics."""
    from torch import distributed

    for tensor in tensors:
        # NCCL refuses a tensor that is not contiguous, such as a transposed filterbank.
        contiguous = tensor.detach().contiguous()
        distributed.broadcast(contiguous, 0)
        tensor.detach().copy_(contiguous)


def launch_fabric(ranks: Ranks) -> "Fabric":
    """Join the process group of ranks that `launch.on_ranks` or Slurm has started already."""
    from lightning.fabric import Fabric
    from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
    from lightning.fabric.strategies import DDPStrategy
    from torch import distributed

    class OneMachine(LightningEnvironment):
        """Ignores variables such as LOCAL_RANK, which may belong to some other job."""

        creates_processes_externally = True

        def local_rank(self) -> int:
            return ranks.rank

        def node_rank(self) -> int:
            return 0

    for name in ("lightning.fabric", "lightning.pytorch"):  # Fabric logs through both
        logging.getLogger(name).setLevel(logging.WARNING)
    if ranks.rendezvous and not distributed.is_initialized():
        backend = "nccl" if ranks.device.type == "cuda" else "gloo"
        store = distributed.FileStore(str(ranks.rendezvous), ranks.count)
        distributed.init_process_group(
            backend, store=store, rank=ranks.rank, world_size=ranks.count
        )
    under_slurm = ranks.count > 1 and not ranks.rendezvous
    # A batch may lack audio or video, which leaves that frontend's parameters unused. Batch norm's
    # running statistics do not affect a training step, so are broadcast only before validation.
    ddp = DDPStrategy(find_unused_parameters=True, forward_sync_buffers=False)
    uses_ddp = ranks.batches_at_once > 1
    fabric = Fabric(
        accelerator=ranks.device.type,
        devices=ranks.per_node if uses_ddp else 1,
        num_nodes=ranks.nodes,
        strategy=ddp if uses_ddp else "auto",
        plugins=[SLURMEnvironment(auto_requeue=False) if under_slurm else OneMachine()],
    )
    fabric.launch()
    return fabric
