"""Adding up tensors among the processes of one machine, through a memory-mapped file."""

from collections.abc import Sequence

import torch
from torch import Tensor

from avsr.train.distributed import Ranks


class SharedSum:
    """An all-reduce for CPU processes (ranks) that each train on a slice of every batch.

    Gloo sends tensors through sockets, which takes a quarter of a small model's training step.
    Here each rank writes its tensors to its own row of a shared file, and reads the other rows.
    `size` is the largest number of values that one call will add up.
    """

    def __init__(self, ranks: Ranks, size: int, dtype: torch.dtype) -> None:
        assert ranks.rendezvous
        self.ranks, file = ranks, ranks.rendezvous.with_name(f"sums_of_{size}")
        if ranks.rank == 0:
            file.write_bytes(bytes(dtype.itemsize * ranks.count * size))  # a full disk fails here
        torch.distributed.barrier()
        shared = torch.from_file(str(file), True, ranks.count * size, dtype=dtype)
        torch.distributed.barrier()
        if ranks.rank == 0:
            file.unlink()  # the mapping stays valid, and a killed run leaves nothing behind
        self._rows = shared.view(ranks.count, size)

    @torch.no_grad()
    def __call__(self, own: Sequence[Tensor | None], like: Sequence[Tensor]) -> list[Tensor | None]:
        """Return each tensor's sum over the ranks that have it, or None if no rank does.

        `own` holds this rank's tensors, with None for any that it lacks. A sum has the shape, dtype
        and strides of its entry in `like`, and is the same on all ranks.
        """
        sizes = [each.numel() for each in like]
        places = self._rows[:, : sum(sizes)].split(sizes, 1)
        written = torch.zeros(len(own), self.ranks.count)
        for index, tensor in enumerate(own):
            if tensor is not None:
                places[index][self.ranks.rank].view(tensor.shape).copy_(tensor)
                written[index, self.ranks.rank] = 1
        sums: list[Tensor | None] = []
        # Summing the flags also waits until every rank has written its row.
        for place, flags, model in zip(places, self.ranks.sum(written).tolist(), like, strict=True):
            total = None
            for row in (place[rank].view(model.shape) for rank, flag in enumerate(flags) if flag):
                total = torch.empty_like(model).copy_(row) if total is None else total.add_(row)
            sums.append(total)
        torch.distributed.barrier()  # nobody may write again until all have read
        return sums
