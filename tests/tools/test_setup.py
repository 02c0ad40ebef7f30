"""A copy of tools/setup.sh, run with stand-ins for Python, pip, nvidia-smi and Slurm."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UTILITIES = "bash cat cksum cp dirname env grep mkdir paste rm sed sort tail"
# It makes an environment of a copy of itself, and "installs" torch as the folder that pip leaves.
PYTHON = r"""
site=${0%/bin/*}/lib/python3.11/site-packages
last=${!#}
put() { rm -rf "$site"/torch-* && mkdir -p "$site/torch-${last##*=}.dist-info"; }
case "$*" in "-m pip"*) echo "$*" >>"$PIP_CALLS" ;; esac
case "$*" in
"-m venv"*) mkdir -p "$last/bin" && cp "$0" "$last/bin/python" ;;
*download.pytorch.org*) [ -z "$NO_INDEX" ] && put ;;
*torch===*) put ;;
*torch==*) compgen -G "$site/torch-*" || put ;;
*uninstall*) rm -r "$site/$last"-* ;;
esac
"""
NVIDIA_SMI = """
[ -n "$DRIVER" ] || { echo "NVIDIA-SMI has failed" && exit 9; }
case $1 in *driver_version) echo "$DRIVER" ;; *) printf '%s\\n' $CARDS ;; esac
"""
STAND_INS = {
    "python3.11": PYTHON,
    "nvidia-smi": NVIDIA_SMI,
    "sinfo": '[ -n "$GRES" ] && echo "$GRES"',
    "uname": 'if [ "$1" = -s ]; then echo "${SYSTEM:-Linux}"; else echo "${ARCH:-x86_64}"; fi',
}
V100 = {"DRIVER": "580.65.06", "CARDS": "7.0"}
H100 = {"DRIVER": "580.65.06", "CARDS": "9.0 9.0"}


class Clone:
    def __init__(self, top):
        self.top, self.site = top, top / "tools/venv/lib/python3.11/site-packages"
        for folder in ("tools", "bin"):
            (top / folder).mkdir()
        for pattern in ("setup.py", "tools/*.sh", "tools/requirements*.txt"):
            for path in ROOT.glob(pattern):
                shutil.copy(path, top / path.relative_to(ROOT))
        for name in UTILITIES.split():
            (top / "bin" / name).symlink_to(shutil.which(name))
        for name, script in STAND_INS.items():
            (top / "bin" / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (top / "bin" / name).chmod(0o755)

    def set_up(self, *arguments, status=0, **machine):
        """Returns the build of torch that is then installed."""
        (calls := self.top / "calls").write_text("")
        env = {"PATH": str(self.top / "bin"), "PIP_CALLS": str(calls), **machine}
        command = [self.top / "tools/setup.sh", *arguments]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        self.said, self.pip_calls = result.stderr, calls.read_text()
        builds = [each.stem.partition("+")[2] or "PyPI" for each in self.site.glob("torch-*")]
        return builds[0] if builds else None


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


@pytest.mark.parametrize(
    ("machine", "build"),
    [
        ({}, "cpu"),
        ({"NO_INDEX": "1"}, "PyPI"),
        (H100, "PyPI"),
        (V100, "cu126"),
        ({"DRIVER": "535.104.05", "CARDS": "8.0"}, "cu126"),
        ({"DRIVER": "580.65.06", "CARDS": "8.6 6.1"}, "cu126"),
        ({"DRIVER": "590.44", "CARDS": "12.0"}, "PyPI"),
        ({"DRIVER": "570.86.10", "CARDS": "12.0"}, "cu129"),
        ({"GRES": "(null) avx2"}, "cpu"),
        ({"GRES": "gpu:a100:4 (null)"}, "cu126"),
        ({"GRES": "gpu:8 B200"}, "PyPI"),
        ({"SYSTEM": "Darwin", "ARCH": "arm64"}, "PyPI"),
    ],
)
def test_the_build_fits_the_machine_and_a_second_run_does_nothing(clone, machine, build):
    assert clone.set_up(**machine) == build
    assert "--editable" in clone.pip_calls
    assert (clone.set_up(**machine), clone.pip_calls, clone.said) == (build, "", "")


@pytest.mark.parametrize(
    "machine",
    [
        {"DRIVER": "470.82.01", "CARDS": "[N/A]"},
        {"DRIVER": "535.104.05", "CARDS": "3.7"},
        {"DRIVER": "580.65.06", "CARDS": "7.5", "ARCH": "aarch64"},
    ],
)
def test_a_gpu_that_no_build_fits_is_named_in_one_line(clone, machine):
    assert clone.set_up(**machine) == "cpu"
    clone.set_up(**machine)
    [line] = clone.said.splitlines()
    assert f"fits this GPU (driver {machine['DRIVER']}" in line and not clone.pip_calls


def test_a_gpu_node_upgrades_the_build_and_other_nodes_keep_it(clone):
    assert clone.set_up() == "cpu"
    assert clone.set_up(**H100) == "PyPI"
    assert "--constraint" in clone.pip_calls  # which brings the CUDA libraries
    assert (clone.set_up(), clone.pip_calls) == ("PyPI", "")
    (library := clone.site / "nvidia_cudnn_cu13-9.0.dist-info").mkdir()
    assert clone.set_up(**V100) == "cu126" and not library.exists()
    assert (clone.set_up(**H100), clone.pip_calls) == ("cu126", "")


def test_a_chosen_build_holds_until_auto_is_chosen(clone):
    assert clone.set_up(AVSR_TORCH_BUILD="cpu", **H100) == "cpu"
    assert (clone.set_up(**H100), clone.pip_calls) == ("cpu", "")
    assert clone.set_up(AVSR_TORCH_BUILD="auto", **H100) == "PyPI"
    assert clone.set_up(AVSR_TORCH_BUILD="cuda", status=2) == "PyPI"
    assert "AVSR_TORCH_BUILD=cuda is unknown" in clone.said


def test_a_gpu_node_without_internet_says_what_to_run_and_breaks_nothing(clone):
    clone.set_up()
    assert clone.set_up(NO_INDEX="1", status=2, **V100) == "cpu"
    assert "run AVSR_TORCH_BUILD=cu126" in clone.said
    assert (clone.set_up(), clone.pip_calls) == ("cpu", "")


def test_the_tools_for_tests_are_installed_only_on_request(clone):
    clone.set_up()
    assert "requirements-dev" not in clone.pip_calls
    assert "shellcheck" not in (ROOT / "tools/requirements.txt").read_text()
    clone.set_up("--dev")
    [call] = clone.pip_calls.splitlines()
    assert "requirements-dev" in call
    clone.set_up("--dev")
    assert not clone.pip_calls
