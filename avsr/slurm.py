"""A stage's jobs on Slurm, through submitit. The stage's command submits them and waits.

Their state comes from squeue, since the sacct that submitit asks needs an accounting database.
Every job of one `--out` has one name, by which a later run finds those that outlived their command.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avsr.console import log
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.parallel import Job, Result, Share, cluster, shares
from avsr.slurm_task import CAUSE, Task
from avsr.stages import fingerprint

if TYPE_CHECKING:
    import submitit

_SUBMITTED = ".slurm_jobs"  # lies in `--out` while jobs of it may be in the queue
_ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED"}
_ENDED |= {"NODE_FAIL", "BOOT_FAIL", "DEADLINE"}
_OURS = {"array", "nodes", "ntasks", "ntasks-per-node", "job-name", "output", "error", "chdir"}
_GPU_OPTIONS = {"gres", "gpus", "gpus-per-node"}
_TRACEBACK = "Traceback (most recent call last):"
_MOST_TASKS = 32
_JOBS_A_CORE = 8  # at least, or a task would spend more time on starting than on its work
_MOST_REQUEUES = 100
_LONGEST_PAUSE = 30  # seconds between looks at the queue

Options = dict[str, str | bool]


def parse_options(text: str) -> Options:
    """From sbatch's long options, as they are written in `cmd.sh`."""

    def mistake(fix: str) -> UserError:
        return UserError(f"cmd.sh (--slurm '{text}'): {fix}")

    try:
        words = shlex.split(text)
    except ValueError:
        raise mistake("a quotation mark is not closed; close it") from None
    options: Options = {}
    key = ""
    for word in words:
        if word.startswith("--"):
            key, equals, value = word[2:].partition("=")
            options[key] = value if equals else True
        elif options.get(key) is True and not word.startswith("-"):
            options[key] = word
        else:
            raise mistake(f"cannot read '{word}'; write long options, such as --partition=gpu")
    if taken := _OURS & options.keys():
        raise mistake(f"avsr sets --{min(taken)} itself; remove it (see --nj, --ngpu, --num-nodes)")
    if "time" not in options:
        raise mistake("has no time limit; add one, such as --time=4:00:00")
    if not re.fullmatch("[1-9][0-9]*", str(options.get("cpus-per-task", 1))):
        raise mistake("--cpus-per-task needs a whole number")
    if not shutil.which("srun"):
        raise mistake("this machine has no Slurm; run on a login node, or set backend=local")
    return options


@contextmanager
def on_slurm(out: Path, stage: str, options: str) -> Iterator[None]:
    """Send the jobs of `avsr.parallel` to Slurm. Those that are left at the end are cancelled."""
    logs = out / "log" / stage / time.strftime("%Y-%m-%d_%H%M%S")
    token = cluster.set(_Slurm(out, logs, parse_options(options)))
    try:
        yield
    finally:
        cluster.reset(token)
        if (out / _SUBMITTED).exists() and _unfinished(_states(out)):
            log.info("cancelling the Slurm jobs of this stage")
            subprocess.run(["scancel", "--me", f"--name={_name(out)}"], check=False)
        _wait(out)


def wait_for_earlier_jobs(out: Path) -> None:
    """The jobs of a killed command go on, and keep what they finish: two must not do one job."""
    if not (out / _SUBMITTED).exists():
        return
    if not shutil.which("squeue"):
        raise UserError(
            f"{out / _SUBMITTED}: Slurm jobs may still work in this folder; rerun on the cluster, "
            "or delete this file if they have ended"
        )
    if _unfinished(_states(out)):
        log.info(
            "%s: waiting for an earlier run's Slurm jobs; to end them: scancel --name %s",
            *(out, _name(out)),
        )
    _wait(out)


@dataclass(frozen=True)
class _Slurm:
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
        tasks = tasks or min(_MOST_TASKS, 1 + len(jobs) // (_JOBS_A_CORE * self.cores))
        return self._run([partial(work, share) for share in shares(jobs, tasks)], int(gpu), 1)

    def ranks(self, work: Callable[[], Result], gpus: int, nodes: int) -> Result:
        [result] = self._run([work], gpus, nodes)
        return result

    def _run(
        self, works: Sequence[Callable[[], Result]], gpus: int, nodes: int
    ) -> Iterator[Result]:
        waiting = {job.job_id: job for job in self._submit(works, gpus, nodes)}
        first = next(iter(waiting.values()))
        if len(waiting) > 1:
            log.info("Slurm jobs %s to %s; logs in %s", first.job_id, [*waiting][-1], self.logs)
        else:
            log.info("Slurm job %s; its log is %s", first.job_id, self._log(first.task(0)))
        for _ in _now_and_then():
            states = _states(self.out)
            for key in sorted(waiting.keys() - _unfinished(states)):
                yield self._result(waiting.pop(key), states.get(key))
            if not waiting:
                return

    def _submit(
        self, works: Sequence[Callable[[], Result]], gpus: int, nodes: int
    ) -> list["submitit.Job[Result]"]:
        import submitit
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        executor = submitit.SlurmExecutor(self.logs, _MOST_REQUEUES)
        # As submitit spells them, so that these replace its own.
        options = {key.replace("-", "_"): value for key, value in self.options.items()}
        executor.update_parameters(
            job_name=_name(self.out),
            nodes=nodes,
            ntasks_per_node=gpus or 1,
            gpus_per_node=gpus if gpus and not _GPU_OPTIONS & self.options.keys() else None,
            wckey=None,
            stderr_to_stdout=True,
            # The other ranks would wait for a failed one until the time limit.
            srun_args=["--kill-on-bad-exit=1", f"--cpus-per-task={self.cores}"],
            additional_parameters={"requeue": True, **options},
        )
        write_text(self.out / _SUBMITTED, _name(self.out) + "\n")
        site = {k: x for k, x in os.environ.items() if k.startswith(("SLURM_CONF", "SBATCH_"))}
        try:
            with submitit.helpers.clean_env():  # this command may itself be in a job
                os.environ.update(site)
                return executor.submit_array([Task(work, self.cores) for work in works])
        except (FailedJobError, FailedSubmissionError) as error:
            said = " ".join(str(error).split())
            raise UserError(f"cmd.sh: Slurm refused a job ({said}); correct its options") from None

    def _result(self, job: "submitit.Job[Result]", state: str | None) -> Result:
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


def _name(out: Path) -> str:
    return f"avsr-{fingerprint(out.resolve())[:8]}"


def _states(out: Path) -> dict[str, str]:
    """Of each job and array task of `out` that the controller remembers."""
    command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"]
    command.append(f"--name={_name(out)}")
    env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    while (answer := subprocess.run(command, capture_output=True, text=True, env=env)).returncode:
        # A busy controller must not end a run of days.
        log.warning("%s; asking again in %d s", answer.stderr.strip(), _LONGEST_PAUSE)
        time.sleep(_LONGEST_PAUSE)
    return dict(line.split() for line in answer.stdout.splitlines())


def _unfinished(states: dict[str, str]) -> set[str]:
    return {key for key, state in states.items() if state not in _ENDED}


def _wait(out: Path) -> None:
    for _ in _now_and_then():
        if not ((out / _SUBMITTED).exists() and _unfinished(_states(out))):
            break
    remove(out / _SUBMITTED)


def _now_and_then() -> Iterator[None]:
    """Often at first, and then seldom, to spare the controller."""
    for looks in count():
        yield
        time.sleep(min(_LONGEST_PAUSE, 1.05**looks))
