"""Choosing the task, model, token type and number of epochs from a user's clips.

The task is `words` (classifying isolated words or phrases) or `sentences` (continuous speech).
Settings are returned as overrides of the training config; `base` names the config to start from.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from avsr.corpora.custom.collection import Entry
from avsr.data.manifest import Task
from avsr.errors import UserError
from avsr.text.phonemes import phoneme_ids
from avsr.text.scripts import is_unspaced

_MAX_PHRASES, _MAX_PHRASE_LENGTH = 100, 4  # classes, and words in each
_MAX_WORDS, _MAX_SINGLETON_SHARE = 500, 0.1  # the limits of a closed vocabulary
_PIECES, _PIECES_HOURS = 500, 20  # SentencePiece units besides characters; hours of data needed
_WORD_CLIP_SECONDS = 1.3  # LRW's clips, and those of avsr corpus build, are shorter


def task_of(entries: Sequence[Entry]) -> Task:
    """Return the task in the user's `task` column, or else the one that the texts suggest."""
    stated = {each.clip.task: each.clip for each in entries if each.clip.task}
    if len(stated) > 1:
        raise UserError(
            f"{stated['words'].origin}: its task is words, but that of "
            f"{stated['sentences'].origin} is sentences; give every row the same task"
        )
    if stated:
        return next(iter(stated))
    texts = [each.utterance.text for each in entries]
    return "words" if texts and has_labels(texts) else "sentences"


def has_labels(texts: Sequence[str]) -> bool:
    """Whether the texts are single words or short phrases, each said several times."""
    labels = set(texts)
    longest = max(len(each.split()) for each in labels)
    if is_unspaced(texts):
        longest = max(map(len, labels)) // 2 + 1
    few = longest == 1 or (len(labels) <= _MAX_PHRASES and longest <= _MAX_PHRASE_LENGTH)
    return few and 1 < len(labels) <= len(texts) / 3


def sound_settings(train: Sequence[Entry]) -> dict[str, Any]:
    """Return the config changes that are needed if at most one training clip has sound."""
    with_sound = sum(each.recording.audible for each in train)
    if with_sound == 0:
        return {"train": {"streams": ["v"]}}  # video only
    # Competing-speaker noise (`augment.speaker`) needs a second training clip with sound.
    return {"augment": {"speaker": 0}} if with_sound == 1 else {}


def label_settings(train: Sequence[Entry]) -> dict[str, Any]:
    """Return the config of a word or phrase classifier."""
    # Scaled by a power law from the 16 epochs used for 4,500 word clips of the GRID corpus.
    epochs = min(max(round(16 * (4500 / len(train)) ** 0.4), 8), 80)
    settings: dict[str, Any] = {
        "base": "words_av",
        "train": {"epochs": epochs, "batch_size": min(max(len(train) // 50, 8), 32)},
    }
    if any(" " in each.utterance.text for each in train):
        settings["tokens"] = {"phrases": True}
    lengths = [each.seconds for each in train if each.seconds] or [0]
    if max(lengths) > _WORD_CLIP_SECONDS or max(lengths) - min(lengths) > 0.1:
        # The clips are not centred on their word, so the model must see all of each.
        settings["model"] = {"window": None, "heads": {"word": {"pooling": "attention"}}}
    return settings


def sentence_settings(train: Sequence[Entry]) -> dict[str, Any]:
    """Return the default config, with tokens and epochs that suit these sentences."""
    minutes = max(sum(each.seconds for each in train) / 60, 1)
    # A power law through the two tuned points: 120 epochs for 5 minutes of data, 45 for 41 minutes.
    epochs = min(max(round(45 * (41 / minutes) ** 0.47), 10), 120)
    texts = [each.utterance.text for each in train]
    settings = {
        "base": "compact",
        "tokens": _tokens(texts, minutes / 60),
        "train": {"epochs": epochs},
    }
    # The phoneme loss knows the pronunciations of GRID's words only.
    if 2 * sum(bool(phoneme_ids(text)) for text in texts) < len(texts):
        settings["model"] = {"heads": {"phonemes": None}}
    return settings


def _tokens(texts: Sequence[str], hours: float) -> dict[str, Any]:
    if is_unspaced(texts):
        return {"kind": "character"}
    counts = Counter(word for text in texts for word in text.split())
    # The share of words seen once estimates the out-of-vocabulary rate (Good-Turing).
    once = sum(count == 1 for count in counts.values())
    if len(counts) <= _MAX_WORDS and once <= _MAX_SINGLETON_SHARE * counts.total():
        return {"kind": "word"}
    if hours < _PIECES_HOURS:
        return {"kind": "character"}
    return {"kind": "sentencepiece", "size": _PIECES + len(set("".join(counts)))}
