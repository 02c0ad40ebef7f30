"""YAML read into typed classes, with inheritance (`base:`) and overrides (`--set a.b=value`)."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from avsr.errors import UserError, suggest
from avsr.files import read_text

Settings = TypeVar("Settings", bound=BaseModel)


class Section(BaseModel):
    """A part of a config, which refuses unknown keys and wrong types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        """Without the `optional` keys that are not set, since a fingerprint may hold this text."""
        written = self.model_dump()
        return [(key, value) for key, value in super().__repr_args__() if key in written]


def optional(default: Any, **limits: Any) -> Any:
    """A key that is written and fingerprinted only when it is set.

    A release that adds one leaves the finished stages of earlier runs current.
    """
    return Field(default, exclude_if=lambda value: value == default, **limits)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                problem = f"key '{key.value}' is repeated"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    pass


# YAML 1.1 takes 2e-3 for a string, and 010 for eight.
for _side in (_Loader, _Dumper):
    _exponent = re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
    _side.add_implicit_resolver("tag:yaml.org,2002:float", _exponent, list("-+.0123456789"))
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), path)
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected lines of the form 'key: value'")
    return values


def dump_yaml(settings: BaseModel) -> str:
    return yaml.dump(
        settings.model_dump(mode="json"), None, _Dumper, sort_keys=False, allow_unicode=True
    )


def shipped_configs() -> dict[str, Path]:
    """The files of `conf/`, which lies inside the package in a wheel and beside it in a clone."""
    package = Path(__file__).parent
    folder = package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def is_config(name: str) -> bool:
    """Whether `name` means a config, where it might also mean a model's folder."""
    return name in shipped_configs() or Path(name).suffix in (".yaml", ".yml")


def find_config(name: str, folder: Path = Path()) -> Path:
    """A shipped config by its name, or a file by its path from `folder`."""
    shipped = shipped_configs()
    if name in shipped:
        return shipped[name]
    if not (folder / name).is_file():
        raise UserError(f"{name}: no such config or file; {suggest(Path(name).stem, shipped)}")
    return folder / name


def read_config(path: Path, heirs: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file's values, laid over those of the config that its `base` key names."""
    if path.resolve() in heirs:
        raise UserError(f"{path}: is its own base; remove a 'base' line")
    values = read_yaml(path)
    if "base" not in values:
        return values
    base = find_config(str(values.pop("base")), path.parent)
    return merge(read_config(base, (*heirs, path.resolve())), values)


def merge(base: Any, changes: Any) -> Any:
    """Lay `changes` over `base`. A part given another `name` keeps none of the old one's keys."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("name", base.get("name")) != base.get("name"):
        return changes
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def apply_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    # Names first, so that a new part's options may be given before or after its name.
    for override in sorted(overrides, key=lambda each: ".name=" not in each):
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise UserError(f"--set {override}: expected KEY=VALUE, such as train.epochs=10")
        change = parse_yaml(text, f"--set {override}")
        for part in reversed(key.strip().split(".")):
            change = {part: change}
        values = merge(values, change)
    return values


def validate(kind: type[Settings], values: Any, source: object, prefix: str = "") -> Settings:
    """`values` as a `kind`, or an error that names the source, the key and the fix."""
    try:
        # Through JSON, where strict checking still takes a list for a tuple.
        return kind.model_validate_json(json.dumps(values, default=str))
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
    location = [str(part) for part in error["loc"]]
    key = prefix + ".".join(location)
    if error["type"] == "extra_forbidden":
        valid = _section_at(kind, location[:-1]).model_fields
        hint = suggest(location[-1], valid) if valid else "there are no options here"
        raise UserError(f"{source}: unknown key '{key}'; {hint}")
    if error["type"] == "missing":
        raise UserError(f"{source}: key '{key}' is missing; add it")
    if error["type"] == "value_error":
        raise UserError(f"{source}: {key and key + ': '}{error['ctx']['error']}")
    with suppress(LookupError, TypeError):
        # Where a key may have one of several types, pydantic ends its location with a type's name.
        if reduce(getitem, error["loc"][:-1], values) == error["input"]:
            key = prefix + ".".join(location[:-1])
    raise UserError(f"{source}: '{key}' is {error['input']!r}; {error['msg'].lower()}")


def _section_at(kind: type[BaseModel], location: Sequence[str]) -> type[BaseModel]:
    for key in location:
        if key in kind.model_fields:
            annotation = kind.model_fields[key].annotation
            for option in (annotation, *get_args(annotation)):
                if isinstance(option, type) and issubclass(option, BaseModel):
                    kind = option
    return kind
