"""The manual's tables of config keys and of parts, against the code."""

import inspect
import re
from typing import get_args

import pytest
import yaml
from pydantic import BaseModel

from avsr.models.registry import PARTS
from avsr.plugins import resolve
from avsr.train.config import ExperimentConfig
from tests.docs.pages import PAGES, ROOT, spans

ROWS = [
    line
    for page in ("models", "fusion")
    for line in (ROOT / f"docs/{page}.md").read_text("utf-8").splitlines()
    if line.startswith("| `")
]


def keys_of(section, prefix=""):
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind, f"{prefix}{name}.")


def test_the_manual_names_every_config_key():
    code = " ".join(span.content for page in PAGES for span in spans(page, "code_inline"))
    named = set(re.findall(r"\w+", code))
    assert not [key for key in keys_of(ExperimentConfig) if key.split(".")[-1] not in named]


@pytest.mark.parametrize("kind", sorted(set(PARTS) - {"language model"}))
def test_the_manual_gives_the_parts_real_defaults(kind, subtests):
    for name in sorted(set(PARTS[kind]) - {"whisper", "wav2vec2"}):  # these share another table
        with subtests.test(name):
            [row] = [row for row in ROWS if f"`{name}`" in row.split("|")[1]]
            parameters = inspect.signature(resolve(name, PARTS[kind], kind)).parameters
            for option, value in re.findall(r"`(\w+): ([^`]+)`", row):
                default = parameters[option].default
                expected = list(default) if isinstance(default, tuple) else default
                assert yaml.safe_load(value) == expected, option
