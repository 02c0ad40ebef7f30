"""GRID's speaker names, and its six-character clip ids, each of which encodes a sentence."""

import re
from string import ascii_lowercase

SPEAKERS = tuple(f"s{number}" for number in range(1, 35) if number != 21)  # s21 has no video
TICKS_PER_SECOND = 25_000  # the time unit of GRID's .align (word alignment) files


def _by_initial(*words: str) -> dict[str, str]:
    return {word[0]: word for word in words}


_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

# For each word position, the id's character and the word that it stands for.
SLOTS = {
    "command": _by_initial("bin", "lay", "place", "set"),
    "colour": _by_initial("blue", "green", "red", "white"),
    "preposition": _by_initial("at", "by", "in", "with"),
    "letter": _by_initial(*ascii_lowercase.replace("w", "")),
    "digit": dict(zip("z123456789", _DIGITS, strict=True)),
    "adverb": _by_initial("again", "now", "please", "soon"),
}
CLIP_ID = re.compile("".join(f"[{''.join(slot)}]" for slot in SLOTS.values()))
_SPEAKER = re.compile(r"s0*(\d+)(?:[-_. ].*)?", re.IGNORECASE)


def sentence(clip: str) -> list[str]:
    """Return the words of a clip id: `bbaf2n` is "bin blue at f two now"."""
    return [slot[character] for slot, character in zip(SLOTS.values(), clip, strict=True)]


def speaker_named(name: str) -> str | None:
    """The speaker that a name such as `s1`, `S01` or `s1_processed` stands for."""
    match = _SPEAKER.fullmatch(name)
    return f"s{match[1]}" if match else None


def utterance_id(speaker: str, clip: str) -> str:
    return f"{speaker}_{clip}"
