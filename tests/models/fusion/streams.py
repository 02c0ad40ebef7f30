"""Random streams for the fusion blocks."""

import torch

from avsr.data.batch import Stream

DIMS = {"video": 16, "audio": 8}


def random_streams(dims=DIMS, lengths=(9, 6), **shares):
    """Each stream is present at its share of the frames, by default all."""
    lengths = torch.tensor(lengths)
    real = torch.arange(lengths.max()) < lengths[:, None]
    return {
        name: Stream(
            torch.randn(*real.shape, dim),
            lengths,
            real & (torch.rand(real.shape) < shares.get(name, 1)),
        )
        for name, dim in dims.items()
    }


def redrawn(streams, name):
    return streams | {name: streams[name].replace(torch.randn_like(streams[name].x))}
