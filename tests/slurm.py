"""A real Slurm of two nodes on loopback, with all of its state in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

NODES = ("127.0.0.1", "127.0.0.2")  # Lightning finds rank 0 by the first one's name
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool_%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd_%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=20
MessageTimeout=30
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=4000 Gres=gpu:2
NodeName={nodes[0]} NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]}
NodeName={nodes[1]} NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def queue(states="PENDING,RUNNING,COMPLETING"):
    return ask("squeue", "--noheader", "--array", "--format=%i", f"--states={states}").split()


def until(condition, seconds=300):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


@contextmanager
def running():
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    if not all(map(shutil.which, programs)) or os.geteuid():
        pytest.skip("needs root, and Debian's munge, slurmctld, slurmd and slurm-client")
    host = socket.gethostname()
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm listens on the address of the host's name, which is not loopback here")
    with ExitStack() as stack:
        # A short path, for the sockets in it.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(_configure(home, host.partition(".")[0])))

        def start(*command):
            daemon = subprocess.Popen(command, cwd=home)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = (f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        until((home / "munge.socket").exists, 30)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        until(lambda: set(ask("sinfo", "--noheader", "--format=%T").split()) == {"idle"}, 60)
        stack.callback(until, lambda: not queue(), 60)
        stack.callback(ask, "scancel", "--me")
        yield


def _configure(home, host):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [each.getsockname()[1] for each in sockets]
    (home / "munge.key").write_bytes(os.urandom(128))
    (home / "munge.key").chmod(0o600)
    (home / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    (home / "slurm.conf").write_text(CONFIG.format(host=host, home=home, ports=ports, nodes=NODES))
    return home / "slurm.conf"
