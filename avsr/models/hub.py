"""Loads pretrained models of the transformers library, from Hugging Face or from a folder."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import enable_progress_bars
from safetensors import SafetensorError, safe_open

from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.cache import file_state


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


def pretrained_file(name: str, file: str) -> Path | None:
    """One of a model's files, or None if it has none. A cached copy needs no connection."""
    with fetching(name) as source:
        if Path(source).is_dir():
            return path if (path := Path(source, file)).is_file() else None
        if known := try_to_load_from_cache(source, file):  # the cache also knows what is absent
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hf_hub_download(source, file))
        except RemoteEntryNotFoundError:
            return None


def is_available(name: str) -> bool:
    """Whether a model is cached or its hub answers. A download would retry for half a minute."""
    try:
        return isinstance(try_to_load_from_cache(name, "model.safetensors"), str) or bool(
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=5)
        )
    except Exception:  # noqa: BLE001 (the library passes on its HTTP client's own errors)
        return False


def read_pretrained_json(name: str, file: str) -> Any:
    """The content of one of a model's JSON files, or None if it has none."""
    path = pretrained_file(name, file)
    with fetching(name):
        return path and json.loads(read_text(path))


def read_pretrained_config(name: str, model_type: str) -> dict[str, Any]:
    """The model's `config.json`. No weights are fetched."""
    if (config := read_pretrained_json(name, "config.json")) is None:
        raise UserError(f"{name}: has no config.json; name a {model_type} model")
    found = config.get("model_type") if isinstance(config, dict) else None
    if found != model_type:
        raise UserError(f"{name}: its model_type is {found!r}; name a {model_type} model")
    return config


def load_hub_model(kind: Any, name: str, **options: Any) -> Any:
    """Load a pretrained model of the transformers class `kind`, in float32 and evaluation mode."""
    import torch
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


def pretrained_weights(name: str, kind: str) -> tuple[Callable[[str], np.ndarray], object]:
    """A function that reads a model's tensors by name, and a value that changes if they do.

    From `model.safetensors`, one tensor is in memory at a time. Weights in any other layout are
    loaded whole, as the transformers class called `kind`.
    """
    path = pretrained_file(name, "model.safetensors")
    files = [path or pretrained_file(name, "config.json") or Path(name)]
    files = files if path else sorted(files[0].parent.glob("*model*")) or files

    @cache
    def whole_model() -> dict[str, Any]:
        import transformers

        return load_hub_model(getattr(transformers, kind), name).state_dict()

    def read(key: str) -> np.ndarray:
        if path:
            with fetching(name), safe_open(path, "numpy") as file:
                if key in file.keys() and file.get_slice(key).get_dtype() != "BF16":  # noqa: SIM118
                    return file.get_tensor(key).astype(np.float32, copy=False)
        return whole_model()[key].numpy()

    return read, [(each.resolve(), file_state(each)) for each in files]
