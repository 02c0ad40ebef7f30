"""Running the Lightning trainer on one rank."""

import gc
import logging
import math
import signal
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from avsr.console import log
from avsr.data.plans import BatchPlans
from avsr.errors import UserError
from avsr.models.allocator import keep_freed_memory
from avsr.models.device import uses_bfloat16
from avsr.models.speed import prepare_for_training
from avsr.train.checkpoints import Resumable, WholeFiles
from avsr.train.config import TrainConfig
from avsr.train.display import Display
from avsr.train.feed import Feed, loader_workers
from avsr.train.hosts import Hosts
from avsr.train.module import Training
from avsr.train.ranks import Ranks
from avsr.train.rehearsal import duration, expected_seconds
from avsr.train.task import Task

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory")  # as CUDA says it, and the CPU


def fit(
    task: Task[Any], config: TrainConfig, ranks: Ranks, checkpoint: Path, logs: Path
) -> list[dict[str, float]]:
    """Train to the end, from `checkpoint` if it exists, and return each epoch's figures.

    Rank 0 is left with the chosen weights in its model.
    """
    gc.collect()  # an earlier trainer is in cycles of references, with its model and kept clips
    device, resume = ranks.device, checkpoint if checkpoint.exists() else None
    bfloat16, (train, dev) = uses_bfloat16(config.precision, device), _feeds(task, config, ranks)
    place = device.type.upper() + f", {ranks.count} processes," * (ranks.count > 1)
    log.info("training on %s in %s", place, "bfloat16" if bfloat16 else "float32")
    if resume:
        log.info("resuming from %s", checkpoint)
    elif ranks.rank == 0:
        for events in logs.glob("events.out.tfevents.*"):  # the curves of an earlier run
            events.unlink()
    if device.type == "cpu":
        keep_freed_memory()
    prepare_for_training(task.model, device, config.compile, config.checkpoint_activations)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        # Lightning ends a loader's workers, but not if the rehearsal fails before it has begun.
        stack.callback(CombinedLoader(train).reset)
        display = Display(stack, logs)
        training = Training(task, config, train, dev, display.report)
        batches = f" of {training.pieces} batches" * (training.pieces > 1)
        log.info("%d epochs, %d steps%s", training.epochs.planned, sum(training.steps), batches)
        # A batch may lack a stream, and so leave its frontend unused.
        ddp = DDPStrategy(find_unused_parameters=True) if ranks.count > 1 else "auto"
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=ranks.on_node,
            num_nodes=ranks.nodes,
            strategy=ddp,
            plugins=[_environment(ranks), WholeFiles()],
            precision="bf16-mixed" if bfloat16 else "32-true",
            max_epochs=training.epochs.planned,  # the module stops a resumed run sooner
            accumulate_grad_batches=train.turns,
            reload_dataloaders_every_n_epochs=1,  # for their lengths, which a curriculum changes
            use_distributed_sampler=False,
            limit_val_batches=None if len(dev) else 0,
            callbacks=[display, Resumable(checkpoint, config.checkpoint_minutes, train.hosts)],
            inference_mode=False,  # Gloo's threads cannot write to the tensors that it makes
            # Within a Slurm job, Lightning would resume from any hpc_ckpt_* of the current folder.
            default_root_dir=checkpoint.parent,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        try:
            first = ranks.rank == 0 and not resume
            if first and (seconds := expected_seconds(task, config, train, device)):
                log.info("expected time: %s", duration(seconds))
            trainer.fit(training, ckpt_path=resume, weights_only=True)
        except SIGTERMException:  # an exit with status 0, after which a recipe would go on
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit as ending:  # Lightning turns Ctrl-C into a failure, with status 1
            if isinstance(ending.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        except RuntimeError as error:
            if not any(words in str(error) for words in _OUT_OF_MEMORY):
                raise
            advice = task.memory_advice(bool(config.batch_frames))
            raise UserError(f"training ran out of {device.type.upper()} memory; {advice}") from None
    if ranks.rank == 0:
        task.model.load_state_dict(training.epochs.kept)
    return training.epochs.history


def _feeds(task: Task[Any], config: TrainConfig, ranks: Ranks) -> tuple[Feed, Feed]:
    plans = partial(
        BatchPlans,
        batch_size=config.batch_size,
        seed=config.seed,
        budget=config.batch_frames,
        rank=ranks.rank,
        ranks=ranks.count,
    )
    hosts, workers, pinned = Hosts(ranks.count), loader_workers(ranks), ranks.device.type == "cuda"
    train = plans(
        task.train.frames, limits=config.longest_clips(len(task.train.frames)), settle=config.settle
    )
    turns = math.ceil(config.accumulate / ranks.count)
    return (
        Feed(task.train.batches, train, hosts, workers, pinned, turns, task.counts),
        Feed(task.dev.batches, plans(task.dev.frames), hosts, math.ceil(workers / 4), pinned),
    )


def _environment(ranks: Ranks) -> LightningEnvironment | SLURMEnvironment:
    if ranks.port:
        return _OneMachine(ranks.rank, ranks.port)
    # Lightning's own requeueing saves from within the signal handler, in the middle of a step.
    return SLURMEnvironment(auto_requeue=False) if ranks.count > 1 else LightningEnvironment()


class _OneMachine(LightningEnvironment):
    """Ranks that are running already, whatever the environment's variables say."""

    creates_processes_externally = True
    main_address = "127.0.0.1"

    def __init__(self, rank: int, port: int) -> None:
        super().__init__()
        self._rank, self._port = rank, port

    @property
    def main_port(self) -> int:
        return self._port

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0
