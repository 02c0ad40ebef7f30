"""One model, from its config and archives to its saved folder. Torch is imported on use."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log
from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance, write_table
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.recognizers.config import SavedConfig
from avsr.stages import producing
from avsr.text.tokenizer import Tokenizer
from avsr.workflows.dump import Dump
from avsr.workflows.experiment import Experiment
from avsr.workflows.features import STATISTICS

if TYPE_CHECKING:
    from avsr.models.model import Model


@dataclass(frozen=True)
class TrainingRun:
    experiment: Experiment
    train: list[Utterance]
    dev: list[Utterance]
    dump: Dump
    features: Path
    synthetic: bool

    def produce(self, folder: Path, stamp: str, seen: dict[str, str], gpus: int | None) -> None:
        from avsr.data.loading import Batches, usable
        from avsr.models.device import choose_device
        from avsr.recognizers.saved import SavedModel
        from avsr.train.fit import fit
        from avsr.train.module import Training

        config, views, store = self.experiment.config, self.experiment.views, self.dump.store
        train, dev = usable(self.train, store, "train"), usable(self.dev, store, "dev")
        if not train:
            raise UserError(f"{folder}: no training clip can be used; see the lists in dump/")
        checkpoint = folder.with_name("checkpoints") / f"{stamp}.ckpt"
        model, tokenizer = self._start(resuming=checkpoint.exists())
        size = sum(weight.numel() for weight in model.parameters())
        log.info(
            "%s: %.2f M parameters, streams %s, %d training and %d dev clips",
            *(self.experiment.tag, size / 1e6, ",".join(views), len(train), len(dev)),
        )
        training = Training(model, tokenizer, views, config.train)
        fit(
            training,
            Batches(train, store, tokenizer, config.augment),
            Batches(dev, store, tokenizer, AugmentConfig()),
            checkpoint,
            choose_device(gpus),
        )
        saved = SavedConfig.of(config, streams=views, synthetic=self.synthetic)
        with producing(folder, stamp) as draft:
            words = Counter(word for each in self.train for word in each.text.split())
            SavedModel(saved, model, tokenizer, words=words).save(draft)
            write_text(draft / "history.json", json.dumps(training.history, indent=1) + "\n")
            write_table(draft / "utt2spk", seen)
        remove(checkpoint.parent)

    def _start(self, resuming: bool) -> tuple["Model", Tokenizer]:
        import torch
        from safetensors.torch import load_file

        from avsr.models.model import Model
        from avsr.models.parts import Frontend
        from avsr.recognizers.saved import SavedModel
        from avsr.train.initialise import initialise, starting_tokenizer

        config, saved = self.experiment.config, None
        tokenizer = Tokenizer.load(config.tokens, self.features)
        if config.train.init:
            # Outside code is loaded only if the user's own config names it too.
            folder = Path(config.train.init)
            allowed = SavedConfig.read(folder).model.plugins <= config.model.plugins
            saved = SavedModel.load(folder, allowed)
            tokenizer = starting_tokenizer(tokenizer, saved, (each.text for each in self.train))
        torch.manual_seed(config.train.seed)
        model = Model(config, len(tokenizer), config.augment, self.experiment.source)
        if resuming:
            return model, tokenizer
        if "audio" in model.inputs:
            model.inputs["audio"].load_state_dict(load_file(self.features / STATISTICS))
        for frontend in model.frontends.values():
            assert isinstance(frontend, Frontend)
            frontend.load_pretrained()
        if saved:
            initialise(config, model, tokenizer, saved)
        return model, tokenizer
