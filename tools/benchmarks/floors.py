"""The least that some work could take on this machine."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tools.benchmarks.table import Reference
from tools.benchmarks.timing import Timing, best, python, steady, timed


@cache
def importing(*modules: str) -> Reference:
    program = f"import {', '.join(modules)}" if modules else "pass"
    name = f"`{program}`" if modules else "bare Python"
    # Without what a program can skip: the search for cycles, the spinning of NumPy's idle
    # threads, and the tidying up at the end.
    asleep = "os.environ['OPENBLAS_THREAD_TIMEOUT'] = '16'"
    bare = f"import gc, os; gc.disable(); {asleep}; {program}; os._exit(0)"
    return Reference(name, best(lambda: python(bare), 0.3))


def decoding(files: Iterable[Path], *kinds: str) -> Reference:
    """PyAV alone, on one thread. The kinds of stream are `video` and `audio`."""
    import av

    def decode() -> None:
        for file in files:
            with av.open(file) as container:
                streams = container.streams.get(dict.fromkeys(kinds, 0))
                for stream in streams:
                    stream.codec_context.thread_count = 1
                for _ in container.decode(streams):
                    pass

    return Reference("PyAV decoding", timed(decode))


def multiplying(macs: float, bfloat16: bool = False) -> Reference:
    """That many multiply-accumulates, at the machine's best rate."""
    return Reference("matrix rate", _one_mac(bfloat16) * macs)


@cache
def _one_mac(bfloat16: bool) -> Timing:
    """The faster of torch's two libraries: products go to its BLAS, and convolutions to oneDNN."""
    import torch

    side, dtype = 1024, torch.bfloat16 if bfloat16 else torch.float32
    matrix = torch.randn(side, side, dtype=dtype)
    # The same number of products, as 4,096 places of 256 channels and a kernel of 2 x 2.
    maps = torch.randn(1, 65, 65, 256, dtype=dtype).movedim(3, 1)
    kernels = torch.randn(256, 2, 2, 256, dtype=dtype).movedim(3, 1)
    products = (lambda: matrix @ matrix, lambda: torch.conv2d(maps, kernels))
    return min((steady(each, 0.2) for each in products), key=lambda each: each.wall) * side**-3
