"""Utterance ids, which tell a clip's talk (or programme) and the set that the corpus puts it in."""

from avsr.data.directory import Utterance
from avsr.data.manifest import whole_id

PRETRAIN = "pretrain"


def clip_id(talk: str, subset: str, number: str) -> str:
    """`subset` is pretrain, train, val or test."""
    return f"{talk}_{subset}_{number}"


def subset_of(utterance: Utterance) -> str:
    return utterance.id[len(utterance.speaker) :].split("_")[1]


def clips_in(utterances: list[Utterance]) -> int:
    """How many of the corpus's own clips they are cut from."""
    return len({whole_id(each.id) for each in utterances})
