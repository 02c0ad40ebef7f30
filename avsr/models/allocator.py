"""Tunes glibc's memory allocator for training on a CPU."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h


def keep_freed_memory() -> None:
    """Make glibc reuse freed memory. The process then stays at its peak size until it ends.

    By default, glibc returns each large block to the kernel, which must map and zero it again for
    the next batch. On a CPU, that takes a fifth of a ResNet's training time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, -1)  # never
