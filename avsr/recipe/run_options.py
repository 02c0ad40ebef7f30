"""The options of a recipe's `run.sh`, and which stage each of them is passed to.

The stages are 0 (prepare the data), 1 (crop the mouths), 2 (features and tokenizer), 3 (train),
4 (decode) and 5 (report).

Most values are checked by the commands that receive them, and beforehand by `avsr plan`.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.errors import UserError

_STAGES_OF_OPTION: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(["--stage", "--stop-stage", "--out", "--config"], ()),
    **dict.fromkeys(["--corpus", "--dev-clips", "--labelled", "--unlabelled"], (0,)),
    **dict.fromkeys(["--compress", "--no-compress"], (1,)),
    **dict.fromkeys(["--set", "--streams"], (1, 2, 3, 4)),
    **dict.fromkeys(["--tag", "--init"], (3,)),
    **dict.fromkeys(["--seed", "--ngpu", "--num-nodes"], (3, 4)),
    **dict.fromkeys(["--snr", "--noise", "--damage", "--on", "--model", "--allow-plugins"], (4,)),
    "--nj": (0, 1, 2, 4),
}
_WITHOUT_VALUE = {"--compress", "--no-compress", "--allow-plugins"}
_SMALLEST_NUMBER = {"--nj": 1, "--num-nodes": 1, "--seed": 0, "--ngpu": 0}


@dataclass(frozen=True)
class RunOptions:
    """The options in the order given, each as its name and its value, or its name alone."""

    given: list[tuple[str, ...]]

    @classmethod
    def parse(cls, words: Sequence[str], corpus_options: Sequence[str] = ()) -> "RunOptions":
        """Read `run.sh`'s arguments. `corpus_options` names the recipe's own options of stage 0."""
        given: list[tuple[str, ...]] = []
        remaining = iter(words)
        for word in remaining:
            name, equals, value = word.partition("=")
            name = name.replace("_", "-")  # Kaldi's recipes have --stop_stage
            if name not in _STAGES_OF_OPTION and name not in corpus_options:
                raise UserError(f"unknown option '{name}'; see ./run.sh --help")
            if name in _WITHOUT_VALUE:
                if equals:
                    raise UserError(f"{name} takes no value; see ./run.sh --help")
                given.append((name,))
                continue
            value = value if equals else next(remaining, "")
            if value.startswith("~/"):  # the shell does not expand the tilde in --out=~/x
                value = f"{Path.home()}{value[1:]}"
            _check_value(name, value)
            given.append((name, value))
        options = cls(given)
        options._check_together()
        return options

    def value(self, name: str) -> str | None:
        """The last value that was given for an option."""
        return next((each[1] for each in reversed(self.given) if each[0] == name), None)

    def number(self, name: str) -> int | None:
        value = self.value(name)
        return None if value is None else int(value)

    @property
    def stages(self) -> list[int]:
        """The stages to run. `--model` skips 1 to 3, as stage 4 crops the clips that it needs."""
        first, last = int(self.value("--stage") or 0), int(self.value("--stop-stage") or 5)
        skipped = (1, 2, 3) if self.value("--model") else ()
        return [stage for stage in range(first, last + 1) if stage not in skipped]

    @property
    def is_demo(self) -> bool:
        """Whether no corpus is named, in which case stage 0 prepares the synthetic demo corpus."""
        return not (self.value("--corpus") or self.value("--download"))

    def config(self, default: str) -> str:
        """The value of `--config`, or else `default`, which may list several, with commas.

        Each config trains one model. `--tag`, `--init` and `--set model.*` describe a single model,
        so with any of them only the first config of `default` is used.
        """
        sets_model = any(x[0] == "--set" and x[1].startswith("model.") for x in self.given)
        if sets_model or self.value("--tag") or self.value("--init"):
            default = default.partition(",")[0]
        return self.value("--config") or default

    def of_stage(self, stage: int) -> list[str]:
        """The arguments that are passed on to a stage's command."""
        return [word for each in self.given if stage in _stages_of(each[0]) for word in each]

    def of_plan(self) -> list[str]:
        """The arguments that `avsr plan` checks, which are those of training and decoding."""
        checked = (each for each in self.given if each[0] not in ("--nj", "--allow-plugins"))
        return [word for each in checked if {3, 4} & {*_stages_of(each[0])} for word in each]

    def corpus_options(self) -> dict[str, str]:
        """The options that decide what stage 0 prepares, with the full path of any file."""
        chosen = (each for each in self.given if _stages_of(each[0]) == (0,))
        return {name: _full_path(value) for name, value in chosen}

    def _check_together(self) -> None:
        first, last = self.value("--stage") or "0", self.value("--stop-stage") or "5"
        if first > last:
            raise UserError(f"--stage {first} comes after --stop-stage {last}")
        for name in ("--config", "--init"):
            if self.value("--model") and self.value(name):
                raise UserError(f"--model trains nothing; leave out {name}")
        if not self.stages:
            raise UserError("--model skips stages 1 to 3; run stage 0, 4 or 5")


def _stages_of(name: str) -> tuple[int, ...]:
    return _STAGES_OF_OPTION.get(name, (0,))  # any other is one of the recipe's corpus options


def _check_value(name: str, value: str) -> None:
    if not value or value.startswith("--"):
        raise UserError(f"{name} needs a value; see ./run.sh --help")
    if name in ("--stage", "--stop-stage") and not re.fullmatch("[0-5]", value):
        raise UserError(f"{name} {value}: the stages are 0 to 5")
    smallest = _SMALLEST_NUMBER.get(name)
    if smallest is not None and not (re.fullmatch("[0-9]+", value) and int(value) >= smallest):
        raise UserError(f"{name} {value}: give a whole number from {smallest}")
    if name == "--overlapped-list" and not Path(value).is_file():
        raise UserError(f"{value}: no such file; check {name}")


def _full_path(value: str) -> str:
    """The full path of an existing file or folder. Any other value is returned as it is."""
    # Path.exists would raise on a value that is too long for a file's name.
    return os.path.realpath(value) if os.path.lexists(value) else value
