"""A checkpoint of Auto-AVSR or of a TCN word model to a saved model."""

from pathlib import Path

import torch

from avsr.config import validate
from avsr.errors import UserError
from avsr.io.outputs import replacing_folder
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.importing.auto_avsr import AutoAVSRLayout
from avsr.recognizers.importing.files import read_checkpoint, some
from avsr.recognizers.importing.tcn import TCNLayout
from avsr.recognizers.saved import SavedModel


def import_checkpoint(file: Path, tokens: Path, out: Path, settings: Path | None = None) -> None:
    """`settings` is the JSON file that the checkpoint was trained with."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out}: already exists; give a new or empty folder")
    weights = read_checkpoint(file)
    kind = TCNLayout if any(key.startswith("tcn.") for key in weights) else AutoAVSRLayout
    layout = kind(weights, file)
    try:
        values = layout.config(settings)
    except KeyError as error:
        raise UserError(
            f"{file}: not a checkpoint of {layout.name}: it has no fitting {error.args[0]}, and "
            f"its keys are {some(weights)}; docs/importing.md lists what can be imported"
        ) from None
    config = validate(SavedConfig, values, file)
    with torch.device("meta"):
        model = Model(config, config.tokens.nominal_size, source=settings or file)
    model.load_state_dict(layout.converted(model.state_dict()), assign=True)
    tokenizer = layout.tokenizer(tokens, config.tokens)
    with replacing_folder(out, keep_old=True) as draft:
        SavedModel(config, model, tokenizer).save(draft)
