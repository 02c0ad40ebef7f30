"""Runs the parallel work of one recipe stage as Slurm jobs, through submitit."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avsr.console import log
from avsr.errors import UserError
from avsr.files import remove
from avsr.parallel import Job, Result, Share, cluster, shares
from avsr.slurm.options import Options, minutes, parse_options
from avsr.slurm.queue import cancel_jobs, job_name, note_submission, unfinished, watch
from avsr.slurm.task import CAUSE, Task

if TYPE_CHECKING:
    import submitit

_GPU_OPTIONS = {"gres", "gpus", "gpus-per-node"}
_TRACEBACK = "Traceback (most recent call last):"
_MOST_TASKS = 32
_MIN_JOBS_PER_CORE = 8  # with fewer, a task spends more time starting than working
_MOST_REQUEUES = 100
# Sent 90 s before the time limit. It is fixed here, since the tasks handle only this signal.
_TIMEOUT_SIGNAL = "USR2@90"


@contextmanager
def on_slurm(out: Path, stage: str, options: str) -> Iterator[None]:
    """Send the jobs of `avsr.parallel` to Slurm, and cancel any that are unfinished on exit.

    `out` is the recipe's output folder, and `options` are sbatch options from its `cmd.sh`.
    """
    logs = out / "log" / stage / time.strftime("%Y-%m-%d_%H%M%S")
    token = cluster.set(_Slurm(out, logs, parse_options(options)))
    try:
        yield
    finally:
        cluster.reset(token)
        cancel_jobs(out)


@dataclass(frozen=True)
class _Slurm:
    """The Slurm implementation of `avsr.parallel.Cluster`."""

    out: Path
    logs: Path
    options: Options

    @property
    def cores(self) -> int:
        return int(self.options.get("cpus-per-task", 1))

    def array(
        self,
        work: Callable[[Share[Job]], Result],
        jobs: Sequence[Job],
        tasks: int | None,
        gpu: bool,
    ) -> Iterator[Result]:
        """Divide the work items `jobs` among the tasks of a job array; yield each task's result."""
        tasks = tasks or min(_MOST_TASKS, 1 + len(jobs) // (_MIN_JOBS_PER_CORE * self.cores))
        return self._run([partial(work, share) for share in shares(jobs, tasks)], int(gpu), 1)

    def ranks(self, work: Callable[[], Result], gpus: int, nodes: int) -> Result:
        """Call `work` in one process for each GPU of each node, and return rank 0's result."""
        [result] = self._run([work], gpus, nodes)
        return result

    def _run(
        self, callables: Sequence[Callable[[], Result]], gpus: int, nodes: int
    ) -> Iterator[Result]:
        waiting = {job.job_id: job for job in self._submit(callables, gpus, nodes)}
        first = next(iter(waiting.values()))
        if len(waiting) > 1:
            log.info("Slurm jobs %s to %s; logs in %s", first.job_id, [*waiting][-1], self.logs)
        else:
            log.info("Slurm job %s; its log is %s", first.job_id, self._log(first.task(0)))
        for states in watch(self.out):
            for key in sorted(waiting.keys() - unfinished(states)):
                yield self._result(waiting.pop(key), states.get(key))
            if not waiting:
                return

    def _submit(
        self, callables: Sequence[Callable[[], Result]], gpus: int, nodes: int
    ) -> list["submitit.Job[Result]"]:
        import submitit
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        executor = submitit.SlurmExecutor(self.logs, max_num_timeout=_MOST_REQUEUES)
        # With underscores, as submitit spells them, so that they override its defaults.
        options = {key.replace("-", "_"): value for key, value in self.options.items()}
        executor.update_parameters(
            job_name=job_name(self.out),
            time=minutes(str(options["time"])),  # submitit needs it to recognise a time-out
            nodes=nodes,
            ntasks_per_node=gpus or 1,
            gpus_per_node=gpus if gpus and not _GPU_OPTIONS & self.options.keys() else None,
            wckey=None,
            stderr_to_stdout=True,
            # The other ranks would wait for a failed one until the time limit.
            srun_args=["--kill-on-bad-exit=1", f"--cpus-per-task={self.cores}"],
            additional_parameters={"requeue": True, "signal": _TIMEOUT_SIGNAL, **options},
        )
        note_submission(self.out)
        slurm_settings = {
            k: x for k, x in os.environ.items() if k.startswith(("SLURM_CONF", "SBATCH_"))
        }
        try:
            with submitit.helpers.clean_env():  # this command may itself be in a job
                os.environ.update(slurm_settings)
                return executor.submit_array([Task(work, self.cores) for work in callables])
        except (FailedJobError, FailedSubmissionError) as error:
            reason = " ".join(str(error).split())
            raise UserError(
                f"cmd.sh: Slurm refused a job ({reason}); correct its options"
            ) from None

    def _result(self, job: "submitit.Job[Result]", state: str | None) -> Result:
        """The result of a job that has ended, or a `UserError` that names its cause and its log."""
        ranks = [job.task(rank) for rank in range(job.num_tasks)]
        # squeue forgets a job some minutes after its end.
        if state == "COMPLETED" or (state is None and all(map(_succeeded, ranks))):
            result = ranks[0].result()
            for pickle in self.logs.glob(f"{job.job_id}_*.pkl"):
                remove(pickle)
            return result
        ending = f"Slurm job {job.job_id} ended as {state or 'FAILED'}"
        for rank in ranks:
            if causes := [x for x in _lines(self._log(rank)) if x.startswith(CAUSE)]:
                raise UserError(f"{causes[-1].removeprefix(CAUSE)} ({ending}: {self._log(rank)})")
        crashed = [rank for rank in ranks if _TRACEBACK in _lines(self._log(rank))]
        if (path := self._log((crashed or ranks)[0])).exists():
            raise UserError(f"{path}: {ending}; see this log, then rerun to resume")
        raise UserError(
            f"{self.logs}: {ending} and wrote no log; check that the nodes see this folder, "
            "then rerun"
        )

    def _log(self, task: "submitit.Job[Any]") -> Path:
        return self.logs / task.paths.stdout.name


def _succeeded(task: "submitit.Job[Any]") -> bool:
    return task.paths.result_pickle.exists() and task.exception() is None


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []
