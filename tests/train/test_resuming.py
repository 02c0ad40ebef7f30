"""Runs that are stopped, run out of room or diverge, through `avsr train`."""

import errno
import json
import multiprocessing
import os
import signal
from itertools import count
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from avsr.train import monitor
from avsr.train.recognition import Recognition
from tests import toy

SETTINGS = [
    "model.encoder.dropout=0.2",
    "train.epochs=2",
    "train.batch_frames=80",
    "train.accumulate=2",
    "train.curriculum=[{epochs: 1, max_frames: 19}]",
]
EVERY_STEP = "train.checkpoint_minutes=1e-9"


def command(out, *settings):
    options = [word for each in (*SETTINGS, *settings) for word in ("--set", each)]
    config = toy.SCALED / "compact.yaml"
    return ["train", "--out", out, "--config", config, "--tag", "t", "--ngpu", 0, *options]


def results(out):
    model = out / "exp/t/partial/model"
    history = json.loads((model / "history.json").read_text())
    return load_file(model / "model.safetensors"), [each["train_loss"] for each in history]


def assert_same_run(first, second):
    torch.testing.assert_close(results(first)[0], results(second)[0], atol=0, rtol=0)
    assert results(first)[1] == pytest.approx(results(second)[1])


def logged(out, name):
    """Event files are read by name, and one process may write numbers 9 and 10 in one second."""
    logs = out / "exp/t/partial/tensorboard"
    for file in list(logs.iterdir()):
        file.rename(file.with_suffix(f".{int(file.suffix[1:]):06d}"))
    return EventAccumulator(str(logs)).Reload().Scalars(name)


@pytest.fixture
def out(tmp_path):
    return toy.prepared(tmp_path / "out").out


@pytest.fixture
def at_batch(monkeypatch):
    """Change the loss of the nth batch from now."""
    plain = Recognition.forward

    def arrange(number, change):
        calls = iter(range(1, 10**6))

        def loss(self, batch, shares):
            value = plain(self, batch, shares)
            return change(self, batch, value) if next(calls) == number else value

        monkeypatch.setattr(Recognition, "forward", loss)

    return arrange


def test_a_run_stopped_within_epochs_ends_like_an_uninterrupted_one(
    avsr, out, tmp_path, at_batch, monkeypatch
):
    whole = toy.prepared(tmp_path / "whole").out
    assert avsr(*command(whole)).status == 0
    last = logged(whole, "step/learning_rate")[-1]
    assert last.value == 0 and logged(whole, "step/learning_rate")[0].value > 0

    at_batch(1, lambda _, __, loss: signal.raise_signal(signal.SIGTERM) or loss)
    with pytest.raises(SystemExit, match="143"):
        avsr(*command(out))
    (checkpoint,) = out.glob("exp/t/partial/checkpoints/*")
    good = checkpoint.read_bytes()

    def full_disk(_, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    at_batch(0, None)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", full_disk)
        assert "No space left on device; make room" in avsr(*command(out)).err
    assert [each.read_bytes() for each in checkpoint.parent.iterdir()] == [good]

    def out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    at_batch(5, out_of_memory)
    assert "lower train.batch_frames" in avsr(*command(out, EVERY_STEP)).err
    assert torch.load(checkpoint)["batches"] > 0
    at_batch(0, None)
    assert "epoch 1/2" not in avsr(*command(out)).err
    assert_same_run(out, whole)
    assert [x.step for x in logged(out, "epoch/dev_loss")][-1] == last.step


@pytest.mark.parametrize("fault", ["loss", "gradient", "statistics"])
def test_what_is_not_finite_reaches_no_checkpoint(avsr, out, at_batch, fault):
    blamed = []

    def spoil(task, batch, loss):
        if fault == "statistics":
            next(x for key, x in task.model.named_buffers() if "running_var" in key).data += 1e39
            return loss
        blamed.extend(batch.ids)
        return loss * torch.nan if fault == "loss" else loss + (loss - loss.detach()).sqrt()

    at_batch(3, spoil)
    result = avsr(*command(out, EVERY_STEP, "train.curriculum=[]"))
    assert result.status == 2 and "diverged in epoch 1" in result.err
    assert ", ".join(blamed) + (";" if fault == "loss" else "") in result.err
    (checkpoint,) = out.glob("exp/t/partial/checkpoints/*")
    saved = torch.load(checkpoint)
    assert saved["batches"] == 2
    assert all(each.isfinite().all() for each in saved["model"].values())


def test_the_expected_time_comes_from_the_steps_after_the_warm_up(tmp_path, monkeypatch, caplog):
    clock = count(0, 6)  # seconds a step
    monkeypatch.setattr(monitor, "time", mock.Mock(monotonic=lambda: 1 + next(clock)))
    caplog.set_level("INFO", "avsr")
    resumed = monitor.Monitor(total_steps=1000)
    with resumed.showing(tmp_path, step=477):
        for _ in range(30):
            resumed.advance()
    assert caplog.messages == ["expected time: about 50 min"]


def test_a_fault_in_a_step_leaves_no_loader_worker(avsr, out, at_batch, monkeypatch):
    monkeypatch.setattr("avsr.train.data_loader.loader_workers", lambda _: 1)
    before = set(multiprocessing.active_children())
    at_batch(1, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as _:  # whose traceback keeps the loader alive
        avsr(*command(out))
    assert set(multiprocessing.active_children()) <= before


def test_limits_on_length_are_told_or_refused(avsr, out):
    assert "no clip has 5 frames or fewer" in avsr(*command(out, "train.max_frames=5")).err
    result = avsr(*command(out, "train.max_frames=18", "train.epochs=1"))
    assert "have over 18 frames and are left out (train.max_frames)" in result.err


def test_a_run_that_stopped_early_trains_no_further_when_resumed(avsr, out, monkeypatch):
    losses = iter(range(1, 99))
    monkeypatch.setattr(Recognition, "dev_figures", lambda *_: {"dev_loss": next(losses)})
    early = command(out, "train.epochs=9", "train.patience=1", "train.curriculum=[]")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("avsr.recognizers.saved.SavedModel.save", _raise_memory_error)
        avsr(*early)
    assert avsr(*early).status == 0 and len(results(out)[1]) == 2


def test_a_run_stopped_after_its_last_epoch_trains_no_further(avsr, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("avsr.recognizers.saved.SavedModel.save", _raise_memory_error)
        avsr(*command(out))
    assert avsr(*command(out)).status == 0 and len(results(out)[1]) == 2


def _raise_memory_error(*_):
    raise MemoryError


def test_ctrl_c_ends_training_as_it_ends_other_commands(avsr, out, at_batch):
    def interrupt(*_):
        raise KeyboardInterrupt

    at_batch(2, interrupt)
    assert avsr(*command(out)).status == 130


def test_another_programs_checkpoint_is_not_resumed_from(avsr, out, tmp_path, monkeypatch):
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("what Lightning saves when it requeues a job")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert avsr(*command(out, "train.epochs=1")).status == 0


@pytest.mark.slow
def test_loader_workers_change_nothing_and_outlast_a_signal_to_every_process(
    avsr, out, tmp_path, at_batch, monkeypatch
):
    def signal_all(_, __, loss):
        for pid in [*(x.pid for x in set(multiprocessing.active_children()) - before), os.getpid()]:
            os.kill(pid, signal.SIGTERM)
        return loss

    whole, before = toy.prepared(tmp_path / "whole").out, set(multiprocessing.active_children())
    avsr(*command(whole))
    monkeypatch.setattr("avsr.train.data_loader.loader_workers", lambda _: 2)
    at_batch(1, signal_all)
    with pytest.raises(SystemExit, match="143"):
        avsr(*command(out))
    assert set(multiprocessing.active_children()) <= before
    assert avsr(*command(out)).status == 0
    assert_same_run(out, whole)


@pytest.mark.slow
def test_two_processes_stop_together_and_resume(avsr, out, tmp_path, at_batch):
    def on_two(out):
        lm = "lm={model: {name: lstm, dim: 8}, epochs: 1, batch_tokens: 30}"
        with mock.patch.dict(os.environ):  # starting ranks sets Gloo's interface there
            return avsr(*command(out, lm, "train.curriculum=[]"), "--num-nodes", 2)

    at_batch(1, lambda _, __, loss: signal.raise_signal(signal.SIGTERM) or loss)  # rank 0 alone
    with pytest.raises(SystemExit, match="143"):
        on_two(out)
    (checkpoint,) = out.glob("exp/t/partial/checkpoints/*")
    assert len(torch.load(checkpoint)["rng_states"]) == 2
    whole = toy.prepared(tmp_path / "whole").out
    for each in (out, whole):
        assert "epoch 2/2" in on_two(each).err
        assert (each / "exp/t/partial/model/lm").is_dir()
    assert_same_run(out, whole)


@pytest.mark.slow
def test_processes_that_split_the_batches_stop_together_and_resume(
    avsr, out, tmp_path, at_batch, two_threads
):
    settings = "train.batch_frames=null", "train.accumulate=1", "train.curriculum=[]"
    at_batch(2, lambda _, __, loss: signal.raise_signal(signal.SIGTERM) or loss)
    with pytest.raises(SystemExit, match="143"):
        avsr(*command(out, *settings, "train.batch_size=8"))
    whole = toy.prepared(tmp_path / "whole").out
    for each in (out, whole):
        assert "CPU, 2 processes" in avsr(*command(each, *settings, "train.batch_size=8")).err
    assert_same_run(out, whole)
