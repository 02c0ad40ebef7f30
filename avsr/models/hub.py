"""Loads pretrained models of the transformers library, from Hugging Face or from a folder."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.utils import enable_progress_bars
from safetensors import SafetensorError

from avsr.errors import UserError
from avsr.files import read_text


@contextmanager
def fetching(name: str) -> Iterator[str]:
    """Yield the folder or name to load from, and turn any failure to load into a `UserError`."""
    folder = Path(name).expanduser()
    if folder.is_file():
        raise UserError(f"{name}: is a file; name the folder that holds config.json and weights")
    if not folder.is_dir() and (name.startswith((".", "~")) or folder.is_absolute()):
        raise UserError(f"{name}: no such folder; correct the path")
    # The libraries would log every retry, and every unused weight of a checkpoint.
    levels = {x: x.level for x in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        yield str(folder) if folder.is_dir() else name
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        if folder.is_dir():
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{name}: incomplete or damaged ({cause}); copy it again") from None
        raise UserError(
            f"{name}: no such folder, and cannot fetch it from Hugging Face "
            f"({type(error).__name__}); check the name and the connection, or name a copy's folder"
        ) from None
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def read_pretrained_config(name: str, model_type: str) -> dict[str, Any]:
    """The model's `config.json`. No weights are fetched."""
    with fetching(name) as source:
        local = Path(source).is_dir()
        path = Path(source, "config.json") if local else hf_hub_download(source, "config.json")
        config = json.loads(read_text(Path(path)))
    found = config.get("model_type") if isinstance(config, dict) else None
    if found != model_type:
        raise UserError(f"{name}: its model_type is {found!r}; name a {model_type} model")
    return config


def load_hub_model(kind: Any, name: str, **options: Any) -> Any:
    """Load a pretrained model of the transformers class `kind`, in float32 and evaluation mode."""
    from transformers.utils.logging import disable_progress_bar

    read_pretrained_config(name, kind.config_class.model_type)
    disable_progress_bar()
    enable_progress_bars()  # the call above also hid the progress bars of downloads
    with fetching(name) as source:
        model, loading = kind.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, **options
        )
    # The library would initialise missing weights at random.
    if missing := sorted(loading["missing_keys"]):
        raise UserError(f"{name}: has no weights for {missing[0]}; name a complete model")
    return model
