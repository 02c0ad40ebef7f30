"""Converts a checkpoint of Auto-AVSR, AV-HuBERT or a TCN word classifier into a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from avsr.config import validate
from avsr.console import log
from avsr.errors import UserError
from avsr.io.locks import locked
from avsr.io.outputs import replacing_folder
from avsr.models.config import PartConfig
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.models.registry import build
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.importing.auto_avsr import AutoAVSRLayout
from avsr.recognizers.importing.av_hubert import AVHubertLayout, CocktailLayout
from avsr.recognizers.importing.files import list_keys, read_checkpoint
from avsr.recognizers.importing.language import RecurrentLMLayout, TransformerLMLayout
from avsr.recognizers.importing.layout import CheckpointLayout
from avsr.recognizers.importing.tcn import TCNLayout
from avsr.recognizers.saved import SavedModel, save_lm
from avsr.search.config import SearchConfig


def import_checkpoint(
    file: Path,
    tokens: Path | None,
    out: Path,
    settings: Path | None = None,
    lm: Path | None = None,
    search: SearchConfig | None = None,
) -> None:
    """Write a saved model to the new folder `out`. The other arguments are those of `convert`."""
    with locked(out, beside=True):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out}: already exists; give a new or empty folder")
        with replacing_folder(out, keep_old=True) as temporary_folder:
            convert(temporary_folder, file, tokens, settings, lm, search=search)


def convert(
    folder: Path,
    weights: Path,
    tokens: Path | None = None,
    settings: Path | None = None,
    lm: Path | None = None,
    lm_settings: Path | None = None,
    search: SearchConfig | None = None,
) -> None:
    """Convert another project's files into a saved model in `folder`.

    Args:
        weights: The network's checkpoint.
        tokens: The list of its subword units or words, unless `settings` lists its characters.
        settings: The JSON file that it was trained with, if the weights do not tell everything.
        lm: The checkpoint of a language model for the same tokens.
        lm_settings: That model's JSON file; by default, the `model.json` beside it.
        search: The published decoding settings. Those that are not set keep the usual values.
    """
    saved = _convert_network(weights, tokens, settings)
    if search:
        changes = search.model_dump(exclude_unset=True)
        published = saved.config.search.model_copy(update=changes)
        saved = replace(saved, config=saved.config.model_copy(update={"search": published}))
        if changes.get("lm_weight") and not lm:
            log.warning("%s: its published score needs its language model; add --lm", weights)
    if lm:
        if saved.config.tokens.kind == "word":
            raise UserError(f"{weights}: classifies words, with no language model; leave out --lm")
        save_lm(folder, *_convert_lm(lm, lm_settings, len(saved.tokenizer)))
    saved.save(folder)


def _convert_network(file: Path, tokens: Path | None, settings: Path | None) -> SavedModel:
    layout = _network_layout(file)
    config = validate(SavedConfig, _inferred_config(layout, settings), file)
    with torch.device("meta"):
        model = Model(config, config.tokens.nominal_size, source=settings or file)
    model.load_state_dict(layout.convert_weights(model.state_dict()), assign=True)
    return SavedModel(config, model, layout.tokenizer(tokens, config.tokens))


def _network_layout(file: Path) -> CheckpointLayout:
    weights, extras = read_checkpoint(file)
    if extras:
        return AVHubertLayout(weights, file, extras)
    if any("feature_extractor_video." in key for key in weights):
        return CocktailLayout(weights, file)
    is_tcn = any(key.startswith("tcn.") for key in weights)
    return (TCNLayout if is_tcn else AutoAVSRLayout)(weights, file)


def _convert_lm(file: Path, settings: Path | None, vocabulary: int) -> tuple[Decoder, PartConfig]:
    weights = read_checkpoint(file).weights
    is_recurrent = any(key.startswith(("predictor.", "rnn.")) for key in weights)
    layout = (RecurrentLMLayout if is_recurrent else TransformerLMLayout)(weights, file)
    values = _inferred_config(layout, settings)
    if values["end"] + 1 != vocabulary:
        raise UserError(
            f"{file}: has {values['end'] + 1} tokens, and the network {vocabulary}; give the "
            "language model that was published with it"
        )
    with torch.device("meta"):
        part = validate(PartConfig, values, file)
        lm, part = build("language model", part, (vocabulary,), file, "lm")
    lm.load_state_dict(layout.convert_weights(lm.state_dict()), assign=True)
    return lm, part


def _inferred_config(layout: CheckpointLayout, settings: Path | None) -> dict[str, Any]:
    try:
        return layout.config(settings)
    except KeyError as error:
        raise UserError(
            f"{layout.file}: not a checkpoint of {layout.name}: it has no fitting {error.args[0]}, "
            f"and its keys are {list_keys(layout.weights)}; docs/importing.md lists what can be "
            "imported"
        ) from None
