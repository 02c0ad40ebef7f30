"""LRS utterance ids, which hold a clip's talk (or programme) and its official set."""

from avsr.data.directory import Utterance
from avsr.data.manifest import recording_id_of

PRETRAIN = "pretrain"


def clip_id(talk: str, subset: str, number: str) -> str:
    """Return an utterance id. `subset` is pretrain, train, val or test."""
    return f"{talk}_{subset}_{number}"


def subset_of(utterance: Utterance) -> str:
    """Return the official set that the utterance's id names."""
    return utterance.id[len(utterance.speaker) :].split("_")[1]


def clips_in(utterances: list[Utterance]) -> int:
    """Return the number of original clips that these utterances are cut from."""
    return len({recording_id_of(each.id) for each in utterances})
