"""Running the Lightning trainer, with a checkpoint after each epoch to resume from."""

import logging
import shutil
import signal
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch.utils.data import DataLoader

from avsr.console import log, progress
from avsr.data.loading import Batches
from avsr.data.plans import BatchPlans
from avsr.files import replacing
from avsr.models.allocator import keep_freed_memory
from avsr.models.device import uses_bfloat16
from avsr.parallel import usable_cores
from avsr.train.module import Training

_MOST_WORKERS = 4
_BYTES_A_WORKER = 2**28


class _Resumable(Checkpoint):
    """A `Checkpoint`, so that Lightning calls it after the module has closed the epoch."""

    def __init__(self, path: Path, plans: Any) -> None:
        self.path, self.plans = path, plans

    def on_load_checkpoint(self, _: Any, __: Any, checkpoint: dict[str, Any]) -> None:
        # Loader workers begin on the first epoch before Lightning says which that is.
        self.plans.set_epoch(len(checkpoint["history"]))

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: Any) -> None:
        with replacing(self.path) as draft:
            trainer.save_checkpoint(draft, weights_only=False)


class _Progress(lightning.Callback):
    def __init__(self, bars: ExitStack) -> None:
        self.bars = bars
        self.advance: Callable[[float], None]

    def on_train_start(self, trainer: lightning.Trainer, _: Any) -> None:
        bar = progress("training", trainer.estimated_stepping_batches, trainer.global_step)
        self.advance = self.bars.enter_context(bar)

    def on_train_batch_end(self, *_: Any) -> None:
        self.advance(1)


def fit(
    training: Training, train: Batches, dev: Batches, checkpoint: Path, device: torch.device
) -> None:
    """Train to the end, from `checkpoint` if it exists, and leave the chosen weights in place."""
    config, on_gpu = training.config, device.type == "cuda"
    bfloat16 = uses_bfloat16(config.precision, device)
    log.info("training on %s in %s", device.type.upper(), "bfloat16" if bfloat16 else "float32")
    if not on_gpu:
        keep_freed_memory()
    if checkpoint.exists():
        log.info("resuming from %s", checkpoint)

    def loader(batches: Batches) -> DataLoader:
        workers = _workers() if on_gpu else 0  # on a CPU they would take cores from the network
        return DataLoader(
            batches,
            batch_size=None,
            sampler=BatchPlans(len(batches.utterances), config.batch_size, config.seed),
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # or the loader would draw from the network's numbers
        )

    loaders = loader(train), loader(dev)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=1,
            plugins=[LightningEnvironment()],
            precision="bf16-mixed" if bfloat16 else "32-true",
            max_epochs=config.epochs,
            callbacks=[_Progress(stack), _Resumable(checkpoint, loaders[0].sampler)],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        try:
            resume = checkpoint if checkpoint.exists() else None
            trainer.fit(training, *loaders, ckpt_path=resume, weights_only=True)
        except SIGTERMException:  # an exit with status 0, after which a recipe would go on
            raise SystemExit(128 + signal.SIGTERM) from None
    training.model.load_state_dict(training.kept)


def _workers() -> int:
    """Batches reach the trainer through shared memory, of which Docker gives only 64 MB."""
    shared = Path("/dev/shm")
    room = shutil.disk_usage(shared).free // _BYTES_A_WORKER if shared.is_dir() else _MOST_WORKERS
    return min(usable_cores() - 1, _MOST_WORKERS, room)
