"""Importing a network module or a corpus class by its short name, or as `package.module:Name`."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from avsr.errors import UserError, suggest


def is_plugin(name: str) -> bool:
    """Whether `name` refers to code outside avsr."""
    return ":" in name


def resolve(name: str, builtin: Mapping[str, str], kind: str) -> Any:
    """The object that `name` stands for; `builtin` maps short names to `module:Name`."""
    if name in builtin:
        return resolve_name(builtin[name])
    if not is_plugin(name):
        raise UserError(f"unknown {kind} '{name}'; {suggest(name, builtin)}")
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot load {kind} '{name}': {error}; check PYTHONPATH") from None
