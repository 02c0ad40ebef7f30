import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from avsr.errors import UserError
from avsr.files import read_text
from avsr.parallel import run_jobs, run_on_gpus, run_shares
from avsr.slurm.jobs import on_slurm
from avsr.slurm.options import minutes, parse_options
from avsr.slurm.queue import wait_for_earlier_jobs
from tests import slurm

OPTIONS = "--time=30"
# A command whose one job notes each start, and ends once the file `go` exists.
DRIVER = """
import sys, time
from pathlib import Path
from avsr.parallel import run_on_gpus
from avsr.slurm.jobs import on_slurm
out = Path(sys.argv[1])
def work():
    with (out / "starts").open("a") as file:
        file.write("x")
    while not (out / "go").exists():
        time.sleep(0.2)
    (out / "done").touch()
with on_slurm(out, "test", "--time=30"):
    run_on_gpus(work, 0, int(sys.argv[2]))
"""


def test_options_are_read_as_sbatch_reads_them(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    options = parse_options("--time 1-0 --exclusive\n --comment='a b' --gres=gpu:a100:2")
    assert options == {"time": "1-0", "exclusive": True, "comment": "a b", "gres": "gpu:a100:2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--time=5 -p gpu", "cannot read '-p'"),
        ("--time=5 gpu", "cannot read 'gpu'"),
        ("--time=5 --comment='a", "quotation mark"),
        ("--time=5 --nodes=2", "sets --nodes itself"),
        ("--time=5 --cpus-per-task=all", "whole number"),
        ("--time=5 --cpus-per-task=0", "whole number"),
        ("--partition=gpu", "no time limit"),
        ("--time=5", "no Slurm"),
    ],
)
def test_a_mistake_in_the_options_names_cmd_sh(text, message, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=f"cmd.sh.*{message}"):
        parse_options(text)


def test_a_time_limit_is_read_in_each_of_sbatchs_forms():
    limits = ["90", "90:30", "1:30:00", "2-1", "2-1:30", "2-1:30:15", "0-1"]
    assert list(map(minutes, limits)) == [90, 90, 90, 2940, 2970, 2970, 60]
    assert minutes("0") == minutes("UNLIMITED") > minutes("100-0")


def test_a_folder_that_jobs_may_work_in_is_refused_away_from_the_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    wait_for_earlier_jobs(tmp_path)
    (tmp_path / ".slurm_jobs").touch()
    with pytest.raises(UserError, match="may still work"):
        wait_for_earlier_jobs(tmp_path)


@pytest.fixture(scope="module")
def cluster():
    with slurm.running():
        yield


@contextmanager
def driver(out, nodes=1):
    """Yields once every task has started."""
    command = [sys.executable, "-c", DRIVER, out, str(nodes)]
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible
    ) as process:
        try:
            slurm.until(lambda: starts(out) == nodes)
            yield process
        finally:
            process.kill()


def starts(out):
    return len((out / "starts").read_text()) if (out / "starts").exists() else 0


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")
class TestOnSlurm:
    def test_jobs_are_grouped_and_each_gpu_has_a_task(self, tmp_path):
        out = tmp_path / "my results"

        def setting(*_):
            return os.environ["SLURM_NTASKS"], os.environ["CUDA_VISIBLE_DEVICES"].count(",") + 1

        with on_slurm(out, "test", OPTIONS):
            assert sorted(run_jobs(abs, range(0, -20, -1))) == list(range(20))
            assert len(list(out.glob("log/test/*/*.out"))) == 3
            assert run_on_gpus(setting, 2, 2) == ("4", 2)
            assert run_shares(setting, range(9), 2, None) == [("1", 1)] * 2
        assert not list(out.rglob("*.pkl")) and not (out / ".slurm_jobs").exists()

    def test_a_failure_gives_one_line_that_names_its_log(self, tmp_path):
        def submit(work, nodes, options=""):
            with on_slurm(tmp_path, "test", f"{OPTIONS} {options}"):
                run_on_gpus(work, 0, nodes)

        def crash():
            if os.environ["SLURM_PROCID"] == "1":
                raise ZeroDivisionError
            signal.pause()

        for work, nodes, message, logged in [
            (partial(read_text, tmp_path / "absent"), 1, "absent: No such file", "absent"),
            (crash, 2, "ended as FAILED", "ZeroDivisionError"),
        ]:
            with pytest.raises(UserError, match=message) as error:
                submit(work, nodes)
            [log] = [x for x in tmp_path.rglob("*.out") if str(x) in str(error.value)]
            assert logged in log.read_text() and "\n" not in str(error.value)
        with pytest.raises(UserError, match=r"cmd.sh: Slurm refused .*partition"):
            submit(Path, 1, "--partition=absent")

    def test_ctrl_c_cancels_the_job_and_a_cancelled_job_ends_the_command(self, tmp_path):
        with driver(tmp_path / "a") as process:
            process.send_signal(signal.SIGINT)
            assert process.wait() and not slurm.queue()
        with driver(tmp_path / "b") as process:
            slurm.ask("scancel", *slurm.queue())
            assert "_log.out: Slurm job" in (said := process.communicate()[1])
            assert "ended as CANCELLED" in said

    def test_a_rerun_waits_for_the_job_of_a_killed_command(self, tmp_path):
        with driver(tmp_path):
            pass
        assert slurm.queue()
        (tmp_path / "go").touch()
        wait_for_earlier_jobs(tmp_path)
        assert (tmp_path / "done").exists() and not slurm.queue()

    def test_submitit_knows_the_time_limit_and_sends_our_signal(self, tmp_path, monkeypatch):
        monkeypatch.setenv("SUBMITIT_PREEMPT_SIGNAL", "USR1")
        with driver(tmp_path) as process:
            slurm.ask("scancel", "--signal=USR2", *slurm.queue())
            [log], [script] = (list(tmp_path.rglob(x)) for x in ("*_log.out", "*_submission.sh"))
            slurm.until(lambda: "Caught signal" in log.read_text())
            process.send_signal(signal.SIGINT)
            process.wait()
        assert "out of requested 30 minutes" in log.read_text()
        assert "--signal=USR2@90" in script.read_text()

    def test_a_job_is_requeued_when_it_is_pre_empted(self, tmp_path):
        with driver(tmp_path) as process:
            urgent = ("--partition=urgent", "--ntasks=4", "--output=/dev/null", "--wrap=true")
            slurm.ask("sbatch", *urgent)
            slurm.until(lambda: starts(tmp_path) == 2)
            (tmp_path / "go").touch()
            assert process.wait() == 0
