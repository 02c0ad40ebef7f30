"""Starting from all or part of a saved model."""

from collections.abc import Sequence

from torch import Tensor

from avsr.console import log
from avsr.errors import UserError, suggest
from avsr.models.model import Model
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer


def initialise(
    model: Model, tokenizer: Tokenizer, saved: SavedModel, parts: Sequence[str], source: object
) -> None:
    """Copy the `parts` (such as `frontends.video`) or, given none, every part that both have.

    Tables with a row for each token keep the rows of the tokens that both vocabularies hold.
    """
    ours, theirs = model.state_dict(), saved.model.state_dict()
    shared = {_part(key) for key in ours} & {_part(key) for key in theirs}
    chosen = {part for part in shared if not parts or any(_within(part, name) for name in parts)}
    for name in parts:
        if not any(_within(part, name) for part in shared):
            raise UserError(f"{source}: '{name}' is not in both models; {suggest(name, shared)}")
    if not chosen:
        raise UserError(f"{source}: has no part in common with this config; choose another --init")

    positions = {token: row for row, token in enumerate(saved.tokenizer.tokens)}
    rows = {
        row: positions[token] for row, token in enumerate(tokenizer.tokens) if token in positions
    }
    for key in sorted(ours.keys() | theirs.keys()):
        if _part(key) not in chosen:
            continue
        if key not in ours or key not in theirs or not _copy(key, ours[key], theirs[key], rows):
            others = ",".join(sorted(chosen - {_part(key)})) or "PART"
            raise UserError(
                f"{source}: its {_part(key)} is not built as this config's is ({key}); match the "
                f"config to it, or name the parts to take, as in --init MODEL:{others}"
            )
    log.info(
        "starting from %s: %s; %d of %d tokens are its own",
        *(source, ", ".join(sorted(chosen)), len(rows), len(tokenizer)),
    )


def _part(key: str) -> str:
    group, name, *_ = key.split(".")
    if group in ("fusion", "encoder"):
        return group
    # A frontend goes with the input statistics that it was trained on.
    return f"{'frontends' if group == 'inputs' else group}.{name}"


def _within(part: str, name: str) -> bool:
    return part == name or part.startswith(f"{name}.")


def _copy(key: str, target: Tensor, source: Tensor, rows: dict[int, int]) -> bool:
    is_table = key.startswith("heads.") and key.split(".")[-2] in ("output", "embedding")
    if is_table and target.shape[1:] == source.shape[1:]:
        target[list(rows)] = source[list(rows.values())]
    elif target.shape == source.shape:
        target.copy_(source)
    else:
        return False
    return True
