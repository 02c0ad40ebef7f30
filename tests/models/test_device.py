"""The choice of device and `avsr doctor` on machines whose GPU is described by stand-ins."""

import os

import pytest
import torch

from avsr.cli import doctor
from avsr.errors import SetupError, UserError
from avsr.models import device
from avsr.models.device import choose_device

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Gives the machine a driver, torch a version of CUDA, and torch the cards that it can open."""

    def describe(driver, cuda, cards=(), architectures=CUDA_13):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{driver}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: cards[index])
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"Card{index}")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)

    device._warn_once.cache_clear()
    return describe


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        (("580.65.06", None), "built without CUDA"),
        (("535.104.05", "13.0"), r"driver \(535\) is too old .* needs 580"),
        (("580.65.06", "13.0"), "check CUDA_VISIBLE_DEVICES"),
        (("580.65.06", "13.0", [(7, 0)]), r"no kernels for the Card0 \(compute capability 7.0\)"),
        (("580.65.06", "12.6", [(12, 0)], ["sm_70", "sm_90"]), "no kernels"),
    ],
)
def test_an_unusable_gpu_is_explained_once(machine, described, cause, caplog):
    machine(*described)
    assert choose_device(0).type == "cpu" and not caplog.messages
    assert choose_device().type == choose_device().type == "cpu"
    [warning] = caplog.messages
    assert warning.startswith("using the CPU") and "\n" not in warning
    with pytest.raises(UserError, match=cause):
        choose_device(1)
    with pytest.raises(SetupError, match=cause):
        doctor._gpus()


@pytest.mark.parametrize("card", [(7, 5), (8, 9), (10, 3), (13, 0)])
def test_a_card_runs_code_for_earlier_cards_of_its_kind(machine, card, caplog):
    machine("580.65.06", "13.0", [card, (6, 1)])
    assert choose_device().type == "cuda" and not caplog.messages
    with pytest.raises(UserError, match="Card1"):
        choose_device(2)


def test_no_gpu_or_a_hidden_one_gets_no_warning(machine, monkeypatch, caplog):
    machine("No devices were found", "13.0")
    assert choose_device().type == "cpu" and doctor._gpus() == "none"
    machine("580.65.06", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device().type == "cpu" and not caplog.messages


def test_doctor_runs_a_kernel_on_each_gpu_and_looks_for_python_h(machine, monkeypatch, tmp_path):
    machine("580.65.06", "13.0", [(9, 0), (9, 0)])
    broken = set()

    def ones(*size, device):
        if device in broken:
            raise RuntimeError("CUDA error: uncorrectable ECC error\nCompile with ...")
        return torch.zeros(size)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr("sysconfig.get_path", lambda _: tmp_path)
    assert "needs Python.h" in doctor._gpus()
    (tmp_path / "Python.h").touch()
    assert doctor._gpus() == "Card0, Card1, in bfloat16"
    broken.add("cuda:1")
    with pytest.raises(SetupError, match=r"GPU 1 cannot run a kernel \(.*ECC error\)"):
        doctor._gpus()
