"""Resolving `--config`, `--set`, `--seed` and `--streams` to an experiment and its tag.

The tag is the name of the experiment's folder in `exp/`. A "view" is the input that a model is
trained or tested on: video (`v`), audio (`a`) or both (`av`).
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avsr.config import (
    apply_overrides,
    find_config,
    is_config,
    read_config,
    shipped_configs,
    validate,
)
from avsr.data.streams import VIEWS, View, parse_views, streams_of
from avsr.errors import UserError
from avsr.io.cache import fingerprint
from avsr.recognizers.config import is_whisper
from avsr.recognizers.source import find_model
from avsr.train.config import ExperimentConfig

_LONGEST_TAG = 100


@dataclass(frozen=True)
class Experiment:
    """A validated config, the views that it is trained on, and its tag."""

    config: ExperimentConfig  # without the network modules that its views do not use
    views: list[View]
    path: Path
    source: str  # where the config came from, for messages
    tag: str
    full_tag: str | None  # the tag that it would have with all views; None if the user gave one

    @classmethod
    def named(
        cls,
        name: str,
        overrides: Sequence[str] = (),
        streams: str | None = None,
        seed: int | None = None,
        tag: str | None = None,
    ) -> "Experiment":
        """Load a built-in config by name, or a YAML file, and apply the command-line options."""
        path = find_config(name)
        source, values = f"{path}{' with --set' if overrides else ''}", read_config(path)
        validate(ExperimentConfig, apply_overrides(values, overrides), source)
        # `search.*` overrides affect only decoding, so they change neither the tag nor the model.
        training = [each for each in overrides if not is_search_override(each)]
        config = validate(ExperimentConfig, apply_overrides(values, training), source)
        labels = [path.stem, *_last_of_each_key(training)]
        if shipped_configs().get(path.stem, path).resolve() != path.resolve():
            labels.insert(1, fingerprint(path.resolve())[:6])
        if seed is not None and seed != config.train.seed:
            labels.append(f"seed{seed}")
            values = apply_overrides(values, [*training, f"train.seed={seed}"])
            config = validate(ExperimentConfig, values, f"--seed {seed}")

        possible = [view for view in VIEWS if set(VIEWS[view]) <= config.model.sources]
        offered = [view for view in possible if view in (config.train.streams or possible)]
        full_tag = tag_from(labels)
        own_tag = full_tag if tag is None else checked_tag(tag)
        whole = cls(config, offered, path.resolve(), source, own_tag, None if tag else full_tag)
        chosen = whole.restricted_to(choose_views(offered, streams, source))
        return replace(chosen, tag=own_tag) if tag else chosen

    def restricted_to(self, views: list[View]) -> "Experiment":
        """The same experiment on only these views."""
        config = self.config.model_copy(
            update={
                "model": self.config.model.restricted_to(streams_of(views)),
                "train": self.config.train.model_copy(update={"streams": views}),
            }
        )
        tag = self.tag if views == self.views else f"{self.tag}_{'+'.join(views)}"
        return replace(self, config=config, views=views, tag=tag)

    @property
    def streams(self) -> set[str]:
        """The names of the input streams that the model reads."""
        return self.config.model.streams_from(streams_of(self.views))

    @property
    def is_late_fusion(self) -> bool:
        """Whether it is a video and an audio model, trained apart and combined in the search."""
        fusion = self.config.model.fusion
        return bool(fusion and fusion.name == "late" and "av" in self.views)


def init_overrides(init: str | None) -> list[str]:
    """Convert `--init MODEL[:PART,...]` to overrides of the config."""
    if init is None:
        return []
    folder, _, parts = init.rpartition(":")
    if not folder or Path(init).exists():
        folder, parts = init, ""
    if Path(folder).exists() or not is_config(folder):
        if is_whisper(found := find_model(folder)):
            raise UserError(
                f"--init {folder}: a Whisper's encoder is a frontend; use a config such as "
                f"whisper_av, and name it there as the frontend's pretrained model"
            )
        folder = str(found.resolve())
    overrides = [f"train.init={json.dumps(folder, ensure_ascii=False)}"]
    return [*overrides, f"train.init_parts={json.dumps(parts.split(','))}"] if parts else overrides


def is_search_override(override: str) -> bool:
    return re.match(r"\s*search[.=]", override) is not None


def choose_views(offered: Sequence[View], streams: str | None, source: object) -> list[View]:
    """The views in `offered` that `--streams` selects. `source` is named in errors."""
    views = [view for view in offered if streams is None or view in parse_views(streams)]
    if not views:
        raise UserError(f"{source}: supports only the streams '{','.join(offered)}'; ask for those")
    return views


def checked_tag(tag: str) -> str:
    """Return `tag` if it is a safe name for a folder."""
    if not re.fullmatch(r"\w[\w.+= -]*", tag) or len(tag) > 2 * _LONGEST_TAG:
        raise UserError(f"--tag {tag}: a tag names a folder; use letters, digits and . _ + = -")
    return tag


def _last_of_each_key(overrides: Sequence[str]) -> list[str]:
    """Labels for the tag: the last override of each key, sorted."""
    last = {each.partition("=")[0].strip(): each.strip() for each in overrides}
    # The path of a starting model is hashed, to keep the tag short.
    return sorted(
        f"init{fingerprint(each)[:6]}" if key == "train.init" else each
        for key, each in last.items()
    )


def tag_from(labels: Sequence[str]) -> str:
    """Join labels into a folder name. If characters are dropped, a hash keeps it unique."""
    exact = "_".join(labels)
    tag = re.sub(r"^\W|[^\w.+=-]+", "_", exact)[:_LONGEST_TAG]
    return tag if tag == exact else f"{tag}_{fingerprint(exact)[:6]}"
