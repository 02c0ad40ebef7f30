"""Converts a checkpoint of Auto-AVSR, or of a TCN word classifier, into an avsr model folder."""

from pathlib import Path

import torch

from avsr.config import validate
from avsr.errors import UserError
from avsr.io.locks import locked
from avsr.io.outputs import replacing_folder
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.importing.auto_avsr import AutoAVSRLayout
from avsr.recognizers.importing.files import list_keys, read_checkpoint
from avsr.recognizers.importing.tcn import TCNLayout
from avsr.recognizers.saved import SavedModel


def import_checkpoint(file: Path, tokens: Path, out: Path, settings: Path | None = None) -> None:
    """Write a saved model to the new folder `out`.

    `tokens` lists its subword units or words. `settings` is its training config (JSON), if any.
    """
    with locked(out, beside=True):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out}: already exists; give a new or empty folder")
        saved = _convert(file, tokens, settings)
        with replacing_folder(out, keep_old=True) as temporary_folder:
            saved.save(temporary_folder)


def _convert(file: Path, tokens: Path, settings: Path | None) -> SavedModel:
    weights = read_checkpoint(file)
    kind = TCNLayout if any(key.startswith("tcn.") for key in weights) else AutoAVSRLayout
    layout = kind(weights, file)
    try:
        values = layout.config(settings)
    except KeyError as error:
        raise UserError(
            f"{file}: not a checkpoint of {layout.name}: it has no fitting {error.args[0]}, and "
            f"its keys are {list_keys(weights)}; docs/importing.md lists what can be imported"
        ) from None
    config = validate(SavedConfig, values, file)
    with torch.device("meta"):
        model = Model(config, config.tokens.nominal_size, source=settings or file)
    model.load_state_dict(layout.convert_weights(model.state_dict()), assign=True)
    return SavedModel(config, model, layout.tokenizer(tokens, config.tokens))
