"""Starting the processes (ranks) of a training run: one for each GPU, or for each CPU core.

Lightning would start the other ranks by running the whole command again. Here they run only the
training function, so they neither lock the output folder nor repeat the data preparation.
"""

import multiprocessing
import os
import pickle
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import wait
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from tempfile import TemporaryDirectory

from avsr.console import log
from avsr.errors import AvsrError, UserError, one_line
from avsr.parallel import (
    Setup,
    ignore_signals,
    in_cluster_job,
    start_child,
    usable_cores,
    usable_memory,
    worker_setup,
)
from avsr.train.distributed import Ranks

Work = Callable[[Ranks], None]

_GRACE_SECONDS = 30  # for rank 0 to notice by itself that another rank has died
# A larger model trains in one process: it uses threads well, and its copies would fill the memory.
_MAX_PARAMETERS_TO_COPY = 20_000_000
_MIN_CLIPS_PER_PROCESS = 4  # each process computes its own batch-norm statistics
_MAX_CPU_PROCESSES = 8
_BYTES_PER_PROCESS = 900e6


def useful_cpu_processes(parameters: int, batch_size: int) -> int:
    """The most processes that should share each batch when a model of this size trains on a CPU.

    A small model's operators take microseconds, and threads wait for each other after every one.
    Processes that each take a slice of the batch wait only at the end of a step. They use the cores
    better, and do not stall when another program needs one of them.
    """
    if parameters > _MAX_PARAMETERS_TO_COPY or os.name != "posix":
        return 1
    room = int(usable_memory() // _BYTES_PER_PROCESS)
    return max(1, min(batch_size // _MIN_CLIPS_PER_PROCESS, _MAX_CPU_PROCESSES, room))


def on_ranks(work: Work, gpus: int | None, nodes: int = 1, cpu_processes: int = 1) -> None:
    """Call `work` on every rank. Under Slurm, each task is a rank and calls this function itself.

    Without a GPU, up to `cpu_processes` ranks share the cores that torch would use for threads,
    which the variable OMP_NUM_THREADS can limit.
    """
    import torch

    from avsr.models.device import choose_device

    device, count = choose_device(gpus), (gpus or 1) * nodes
    cpu_processes = min(cpu_processes, torch.get_num_threads(), usable_cores())
    if count > 1 and in_cluster_job():
        from lightning.fabric.plugins.environments import SLURMEnvironment

        _run_rank(work, Ranks(device, SLURMEnvironment().global_rank(), count, nodes))
    elif nodes > 1 and device.type == "cuda":
        raise UserError(f"--num-nodes {nodes}: needs Slurm; choose it in cmd.sh, or use --ngpu")
    elif count > 1:
        _run_on_this_machine(work, Ranks(device, 0, count))
    elif device.type == "cpu" and cpu_processes > 1:
        _run_on_this_machine(work, Ranks(device, 0, cpu_processes, split_batches=True))
    else:
        work(Ranks(device))


def _run_rank(work: Work, ranks: Ranks) -> None:
    from torch import distributed

    log.disabled = ranks.rank > 0
    work(ranks)
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _run_on_this_machine(work: Work, ranks: Ranks) -> None:
    """Start the other ranks, with a rendezvous file and Gloo on the loopback interface."""
    import torch

    [(_, loopback), *_] = sorted(socket.if_nameindex())
    os.environ.setdefault("GLOO_SOCKET_IFNAME", loopback)  # or Gloo would listen on the network
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, min(threads, usable_cores()) // ranks.count))
    try:
        with TemporaryDirectory(prefix="avsr-ranks-") as folder:
            ranks = replace(ranks, rendezvous=Path(folder, "rendezvous"))
            _run_as_rank_0(work, ranks, torch.get_num_threads())
    finally:
        torch.set_num_threads(threads)
        # After an error the group still exists. Destroying NCCL's could wait for the dead ranks.
        if ranks.device.type == "cpu" and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def _run_as_rank_0(work: Work, ranks: Ranks, threads: int) -> None:
    context, pickled = multiprocessing.get_context("spawn"), pickle.dumps(work)
    errors: SimpleQueue[str] = context.SimpleQueue()
    others = [
        context.Process(
            target=_run_as_other_rank,
            args=(pickled, replace(ranks, rank=rank), threads, errors, worker_setup.get()),
        )
        for rank in range(1, ranks.count)
    ]
    sentinels, ended = list[int](), threading.Event()

    def watch() -> None:
        """Exit if a rank dies, since an NCCL call that waits for it cannot be interrupted."""
        wait(sentinels)
        if not ended.wait(_GRACE_SECONDS):
            log.error(_cause(errors))
            os._exit(2)

    try:
        for other in others:
            other.start()
            sentinels.append(other.sentinel)
        threading.Thread(target=watch, daemon=True).start()
        _run_rank(work, ranks)
    except RuntimeError:
        if wait(sentinels, 1):
            raise UserError(_cause(errors)) from None
        raise
    finally:
        ended.set()
        for other in others:
            if other.pid:  # Ctrl-C may come before all have started
                other.kill()
                other.join()


def _run_as_other_rank(
    pickled: bytes, ranks: Ranks, threads: int, errors: "SimpleQueue[str]", setup: Setup
) -> None:
    start_child(setup)
    ignore_signals("SIGINT", "SIGUSR2")  # rank 0 gets them too
    import torch

    torch.set_num_threads(threads)
    try:
        _run_rank(pickle.loads(pickled), ranks)
    except SystemExit:  # a signal has stopped the run, and rank 0 acts on it
        pass
    except (AvsrError, OSError) as error:
        errors.put(one_line(error))
        os._exit(2)  # a normal exit would wait for the other ranks
    threading.Event().wait()  # rank 0 kills this process after it has saved the model


def _cause(errors: "SimpleQueue[str]") -> str:
    unknown = "a training process died, perhaps out of memory; run the command again to resume"
    return unknown if errors.empty() else errors.get()
