"""YAML read into typed classes, with inheritance (`base:`) and overrides (`--set a.b=value`)."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, takewhile
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from avsr.errors import UserError, suggest
from avsr.files import read_text

Settings = TypeVar("Settings", bound=BaseModel)

_LONGEST_TEXT = 250_000  # characters; a shipped config has about 1,000
_DEEPEST = 30  # levels of nesting
_TAG = "tag:yaml.org,2002:"
_EMPTY_SECTION = object()  # the value of a section whose keys are all commented out
_COMMENTED_KEY = re.compile(r"( *)#+ ?( *)[a-z0-9_]+:(?: |$)")
_REMOVABLE_SECTIONS = {"lm"}  # top-level keys for which a blank value means null


class Section(BaseModel):
    """A part of a config, which refuses unknown keys and wrong types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class _Loader(yaml.SafeLoader):
    """Reads every key as text, refuses repeated keys, and tells empty sections from nulls."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._lines = text.split("\n")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = set()
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(
                    problem="a key must be a name", problem_mark=key.start_mark
                )
            if key.value in keys:
                problem = f"key '{key.value}' is repeated"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
            if value.tag == _TAG + "null" and not value.value and self._is_empty_section(key):
                value.tag = "!empty"
        return super().construct_mapping(node, deep)

    def _is_empty_section(self, key: yaml.ScalarNode) -> bool:
        """Whether a key with nothing after it heads an empty section. Otherwise it is null."""
        mark = key.start_mark
        following = (self._lines[at] for at in range(mark.line + 1, len(self._lines)))
        comments = takewhile(lambda line: line.strip()[:1] in ("", "#"), following)
        commented = next(filter(None, map(_COMMENTED_KEY.match, comments)), None)
        if mark.column == 0:
            return bool(commented) or key.value not in _REMOVABLE_SECTIONS
        if commented and len(commented[1] + commented[2]) <= mark.column:
            problem = (
                f"'{key.value}' is blank, and the key in the comment below may or may not belong "
                f"to it; write '{key.value}: null', or remove the line"
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return bool(commented)


class _Dumper(yaml.SafeDumper):
    """Quotes text that `_Loader` would read as a number."""


# YAML 1.1 takes 2e-3 for a string, 010 for eight, and 2024-01-01 for a date.
for _side in (_Loader, _Dumper):
    _exponent = re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
    _side.add_implicit_resolver(_TAG + "float", _exponent, list("-+.0123456789"))
_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value))
_Loader.add_constructor(_TAG + "timestamp", lambda _, node: node.value)
_Loader.add_constructor("!empty", lambda _, node: _EMPTY_SECTION)


def parse_yaml(text: str, source: object) -> Any:
    """The values of a YAML text, without its empty sections."""
    return _without_empty_sections(_load(text, source))


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file of keys and values, without following its `base`."""
    return _without_empty_sections(_load_mapping(path))


def dump_yaml(settings: BaseModel) -> str:
    """The settings as YAML. Every key is written, so that new defaults cannot alter them."""
    values = settings.model_dump(mode="json")
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _load_mapping(path: Path) -> dict[str, Any]:
    values = _load(read_text(path), path)
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected lines of the form 'key: value'")
    return values


def _load(text: str, source: object) -> Any:
    if len(text) > _LONGEST_TEXT:
        raise UserError(f"{source}: has over {_LONGEST_TEXT:,} characters; give a config file")
    try:
        _check_size(text, source)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as error:  # as from `!!bool 7`
        raise UserError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def _check_size(text: str, source: object) -> None:
    """Refuse values that are too deep or too large once their aliases (*name) are written out."""
    too_deep = UserError(
        f"{source}: is nested over {_DEEPEST} levels deep, or an alias (*name) lies inside its own "
        "value; check its brackets"
    )
    try:
        level = [yaml.compose(text, _Loader)]
    except RecursionError:
        raise too_deep from None
    size = 0
    for _ in range(_DEEPEST + 1):
        nodes, level = level, []
        for node in filter(None, nodes):
            size += len(node.value) + 1
            if size > 2 * _LONGEST_TEXT:
                raise UserError(f"{source}: its aliases (*name) make it too large; use fewer")
            if isinstance(node, yaml.CollectionNode):
                level += chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
    if level:
        raise too_deep


def _without_empty_sections(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_empty_sections(each)
            for key, each in value.items()
            if each is not _EMPTY_SECTION
        }
    if isinstance(value, list):
        return list(map(_without_empty_sections, value))
    return None if value is _EMPTY_SECTION else value


def shipped_configs() -> dict[str, Path]:
    """The paths of the configs that can be given by name: those in `conf/` and `egs/*/conf/`."""
    package = Path(__file__).parent
    if (package / "conf").is_dir():  # installed from a wheel, into which setup.py puts them all
        paths = sorted(package.glob("conf/**/*.yaml"))
    else:
        clone = package.parent
        paths = [*sorted(clone.glob("egs/*/conf/*.yaml")), *sorted(clone.glob("conf/*.yaml"))]
    return {path.stem: path for path in paths}


def is_config(name: str) -> bool:
    """Whether `name` is a shipped config or a YAML file, as opposed to a model's folder."""
    return name in shipped_configs() or Path(name).suffix in (".yaml", ".yml")


def find_config(name: str, folder: Path = Path()) -> Path:
    """The path of a shipped config by its name, or of a file given relative to `folder`."""
    shipped = shipped_configs()
    if name in shipped:
        return shipped[name]
    if not (folder / name).is_file():
        raise UserError(f"{name}: no such config or file; {suggest(Path(name).stem, shipped)}")
    return folder / name


def read_config(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Read a config file, merged over the config that its `base` key names.

    `children` holds the files that inherit from this one, so that a cycle is detected.
    """
    if path.resolve() in children:
        raise UserError(f"{path}: is its own base; remove a 'base' line")
    values = _load_mapping(path)
    if (name := values.pop("base", _EMPTY_SECTION)) is not _EMPTY_SECTION:
        base = find_config(str(name), path.parent)
        values = merge(read_config(base, (*children, path.resolve())), values)
    return _without_empty_sections(values)


def merge(base: Any, changes: Any) -> Any:
    """Merge `changes` over `base`, recursively.

    A section's `name` key selects a component, such as the type of encoder. If it changes, the new
    section replaces the old one and keeps none of its keys.
    """
    if changes is _EMPTY_SECTION:
        return base if isinstance(base, dict) else None  # an empty section changes nothing
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("name", base.get("name")) != base.get("name"):
        return changes
    return base | {key: merge(base[key], x) if key in base else x for key, x in changes.items()}


def apply_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """Merge `--set` arguments of the form `a.b=value` over `values`."""
    # Changing a `name` clears its section (see `merge`), so those overrides are applied first.
    for override in sorted(overrides, key=lambda each: ".name=" not in each):
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise UserError(f"--set {override}: expected KEY=VALUE, such as train.epochs=10")
        if key.count(".") > _DEEPEST:
            raise UserError(f"--set {_shortened(key)}: has too many dots; check the key")
        change = parse_yaml(text, f"--set {_shortened(override)}")
        for part in reversed(key.strip().split(".")):
            change = {part: change}
        values = merge(values, change)
    return values


def validate(kind: type[Settings], values: Any, source: object, prefix: str = "") -> Settings:
    """Build the class `kind` from `values`. An error names `source` (the file) and the key."""
    try:
        # Pydantic's strict mode accepts a list as a tuple only when it reads JSON.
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
    if error["input"] is None:
        raise UserError(f"{source}: '{key}' is blank or null; give it a value, or remove it")
    value = _shortened(repr(error["input"]))
    raise UserError(f"{source}: '{key}' is {value}; {error['msg'].lower()}")


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else text[:97] + "..."


def _section_at(kind: type[BaseModel], location: Sequence[str]) -> type[BaseModel]:
    """The class of the section that these nested keys lead to."""
    for key in location:
        if key in kind.model_fields:
            annotation = kind.model_fields[key].annotation
            for option in (annotation, *get_args(annotation)):
                if isinstance(option, type) and issubclass(option, BaseModel):
                    kind = option
    return kind
