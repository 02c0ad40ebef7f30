"""Initialises a model from all or some parts of a saved model, for fine-tuning.

A part is a submodule that the config names, such as `frontends.video`, `encoder` or `heads.ctc`.
"""

from collections.abc import Iterable
from typing import cast

from avsr.console import log
from avsr.errors import UserError, suggest
from avsr.models.config import SystemConfig
from avsr.models.model import Model
from avsr.models.parts import Decoder, Head
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig

# Options that do not change what a part's weights mean.
_MAY_DIFFER = {
    "dropout",
    "drop_input",
    "smoothing",
    "weight",
    "end",
    "pretrained",
    "frozen",
    "synchronise",
}


def initialise(
    config: ExperimentConfig, model: Model, tokenizer: Tokenizer, saved: SavedModel
) -> None:
    """Copy the parts of `train.init_parts` or, if it names none, every part that both have.

    In embeddings and output layers, only the rows of tokens in both vocabularies are copied.
    """
    parts, source = config.train.init_parts, config.train.init
    start = saved.model
    ours, theirs = model.state_dict(), start.state_dict()
    shared = {_part(key) for key in ours} & {_part(key) for key in theirs}
    chosen = {part for part in shared if not parts or any(_within(part, name) for name in parts)}
    for name in parts:
        if not any(_within(part, name) for part in shared):
            raise UserError(f"{source}: '{name}' is not in both models; {suggest(name, shared)}")
    if not chosen:
        raise UserError(f"{source}: has no part in common with this config; choose another --init")

    for part in sorted(chosen):
        our_settings, their_settings = (
            _settings(config, model, part),
            _settings(saved.config, start, part),
        )
        if differing := [
            key for key in our_settings if our_settings[key] != their_settings.get(key)
        ]:
            key, others = differing[0], ",".join(sorted(chosen - {part})) or "PART"
            raise UserError(
                f"{source}: its {part} is not built as this config's is ({key} is "
                f"{their_settings.get(key)}, not {our_settings[key]}); match the config to it, "
                f"or name the parts to take, as in --init MODEL:{others}"
            )

    # An imported vocabulary may be in capitals; an exact match comes first.
    names = list(enumerate(saved.tokenizer.tokens))
    positions = {name.lower(): row for row, name in names} | {name: row for row, name in names}
    found = (positions.get(token, positions.get(token.lower())) for token in tokenizer.tokens)
    rows = {row: old for row, old in enumerate(found) if old is not None}
    sizes = len(tokenizer), len(saved.tokenizer)
    for key in (key for key in ours if _part(key) in chosen):
        target, old = ours[key], theirs.get(key)
        if old is not None and (table := _token_rows(key, model, start, sizes, rows)) is not None:
            target[list(table)] = old[list(table.values())]
        elif old is not None and target.shape == old.shape:
            target.copy_(old)
        else:
            raise UserError(
                f"{source}: its {key} has another shape; leave {_part(key)} out of --init"
            )
    log.info(
        "starting from %s: %s; %d of %d tokens are its own",
        *(source, ", ".join(sorted(chosen)), len(rows), len(tokenizer)),
    )


def starting_tokenizer(fitted: Tokenizer, saved: SavedModel, sentences: Iterable[str]) -> Tokenizer:
    """The saved tokenizer if it has the same settings and can spell every word; else `fitted`."""
    old = saved.tokenizer
    words = {word for sentence in sentences for word in sentence.split()}
    fits = old.config == fitted.config and all(old.decode(old.spell(x)) == x for x in words)
    return old if fits else fitted


def _settings(system: SystemConfig, model: Model, part: str) -> dict[str, object]:
    """The settings that must match for a part's weights to be reused, including its input's."""
    group, _, name = part.partition(".")
    options = model.config.model_dump(mode="json")[group]
    options = options[name] if name else options
    settings = {key: value for key, value in options.items() if key not in _MAY_DIFFER}
    if group == "frontends" and name == "video":
        settings |= {"video.normalise": system.video.normalise, "crop.colour": system.crop.colour}
    elif group == "frontends":
        settings |= {f"{name}.{key}": value for key, value in getattr(system, name)}
    return settings


def _part(key: str) -> str:
    group, name, *_ = key.split(".")
    if group in ("fusion", "encoder"):
        return group
    # A frontend goes with the input statistics that it was trained on.
    return f"{'frontends' if group == 'inputs' else group}.{name}"


def _within(part: str, name: str) -> bool:
    return part == name or part.startswith(f"{name}.")


def _token_rows(
    key: str, model: Model, start: Model, vocabularies: tuple[int, int], tokens: dict[int, int]
) -> dict[int, int] | None:
    """For a tensor with a row for each token, map `model`'s rows to the saved model `start`'s.

    None for any other tensor, such as the output layer of a head that predicts something else.
    """
    group, name, *_ = path = key.split(".")
    if group != "heads":
        return None
    head = cast(Head, model.heads[name])
    if path[-2] not in head.token_layers or head.classes:
        return None
    shapes = [each.state_dict()[key].shape for each in (model, start)]
    if shapes[0][1:] != shapes[1][1:]:
        return None
    counts = tuple(shape[0] if shape else 0 for shape in shapes)
    if counts == vocabularies and isinstance(head, Decoder):
        return tokens | {head.end: cast(Decoder, start.heads[name]).end}
    if counts == vocabularies:
        return tokens
    if counts == tuple(size - 1 for size in vocabularies):  # a classifier has no row for the blank
        return {row - 1: old - 1 for row, old in tokens.items() if row}
    return None
