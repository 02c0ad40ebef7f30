"""Stage 3: a model for each split."""

import json
from pathlib import Path

from avsr.config import dump_yaml
from avsr.console import log
from avsr.data.directory import Utterance, read_directory, write_table
from avsr.data.manifest import Manifest, check_disjoint
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.models.config import SystemConfig
from avsr.recognizers.config import SavedConfig, write_grammar
from avsr.stages import fingerprint, producing, stamp_of
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer
from avsr.workflows.dump import Dump
from avsr.workflows.experiment import Experiment
from avsr.workflows.features import STATISTICS, fitted
from avsr.workflows.layout import Layout


def train(
    layout: Layout, experiment: Experiment, grammar_file: Path | None, gpus: int | None = None
) -> None:
    manifest, config = Manifest.read(layout.data), experiment.config
    grammar = Grammar.read(grammar_file) if grammar_file else None
    for split in manifest.splits:
        check_disjoint(layout.data, split)
        sets = [read_directory(layout.data / split.name / name) for name in ("train", "dev")]
        dump = Dump.of(layout, config.crop, experiment.streams)
        features = fitted(layout, split.name, config)
        if grammar:
            _check_grammar(grammar, grammar_file, sets[0], Tokenizer.load(config.tokens, features))
        labels = [
            [(each.id, each.speaker, each.text, each.words) for each in set_] for set_ in sets
        ]
        settings = config.model_dump(mode="json", exclude={"search"})
        stamp = fingerprint(settings, labels, dump.stamps, manifest.synthetic)
        folder = layout.model(experiment.tag, split.name)
        if stamp_of(folder) == stamp:
            log.info("model: %s, up to date", folder)
        else:
            _train_split(experiment, sets, dump, features, manifest.synthetic, folder, stamp, gpus)
            log.info("model: %s", folder)
        # Neither of these bears on the weights.
        SavedConfig.read(folder).model_copy(update={"search": config.search}).write(folder)
        write_grammar(folder, grammar)
    write_text(layout.experiment(experiment.tag) / "config.yaml", dump_yaml(config))


def _check_grammar(
    grammar: Grammar, file: Path | None, utterances: list[Utterance], tokenizer: Tokenizer
) -> None:
    for utterance in utterances:
        if not grammar.accepts(utterance.text):
            raise UserError(
                f"{file}: does not allow '{utterance.text}', the text of {utterance.id}; correct it"
            )
    words = [word for slot in grammar.slots.values() for word in slot]
    if unknown := [word for word in words if not tokenizer.spell(word)]:
        log.warning("%s: no training clip has these words: %s", file, " ".join(unknown))


def _train_split(
    experiment: Experiment,
    sets: list[list[Utterance]],
    dump: Dump,
    features: Path,
    synthetic: bool,
    folder: Path,
    stamp: str,
    gpus: int | None,
) -> None:
    import torch
    from safetensors.torch import load_file

    from avsr.data.config import AugmentConfig
    from avsr.data.loading import Batches, usable
    from avsr.models.device import choose_device
    from avsr.models.model import Model
    from avsr.recognizers.saved import SavedModel
    from avsr.train.fit import fit
    from avsr.train.module import Training

    config, store, device = experiment.config, dump.store, choose_device(gpus)
    train_set, dev_set = usable(sets[0], store, "train"), usable(sets[1], store, "dev")
    if not train_set:
        raise UserError(f"{folder}: no training clip can be used; see the failed lists in dump/")
    tokenizer = Tokenizer.load(config.tokens, features)
    torch.manual_seed(config.train.seed)
    model = Model(config, len(tokenizer), config.augment, experiment.source)
    if "audio" in model.inputs:
        model.inputs["audio"].load_state_dict(load_file(features / STATISTICS))
    size = sum(weight.numel() for weight in model.parameters())
    log.info(
        "%s: %.2f M parameters, streams %s, %d training and %d dev clips",
        *(experiment.tag, size / 1e6, ",".join(experiment.views), len(train_set), len(dev_set)),
    )

    training = Training(model, tokenizer, experiment.views, config.train)
    checkpoints = folder.with_name("checkpoints")
    fit(
        training,
        Batches(train_set, store, tokenizer, config.augment),
        Batches(dev_set, store, tokenizer, AugmentConfig()),
        checkpoints / f"{stamp}.ckpt",
        device,
    )
    system = {name: getattr(config, name) for name in SystemConfig.model_fields}
    saved = SavedConfig(**system, streams=experiment.views, synthetic=synthetic)
    with producing(folder, stamp) as draft:
        SavedModel(saved, model, tokenizer).save(draft)
        write_text(draft / "history.json", json.dumps(training.history, indent=1) + "\n")
        write_table(draft / "utt2spk", {each.id: each.speaker for set_ in sets for each in set_})
    remove(checkpoints)
