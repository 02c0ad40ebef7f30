"""Phonemes and visemes of the words of the GRID audio-visual corpus."""

# GRID's words in ARPAbet. Its speakers are British: z is "zed", and no r follows a vowel.
_LEXICON = {
    "bin": "b ih n", "lay": "l ey", "place": "p l ey s", "set": "s eh t",
    "blue": "b l uw", "green": "g r iy n", "red": "r eh d", "white": "w ay t",
    "at": "ae t", "by": "b ay", "in": "ih n", "with": "w ih dh",
    "a": "ey", "b": "b iy", "c": "s iy", "d": "d iy", "e": "iy", "f": "eh f", "g": "jh iy",
    "h": "ey ch", "i": "ay", "j": "jh ey", "k": "k ey", "l": "eh l", "m": "eh m", "n": "eh n",
    "o": "ow", "p": "p iy", "q": "k y uw", "r": "aa", "s": "eh s", "t": "t iy", "u": "y uw",
    "v": "v iy", "x": "eh k s", "y": "w ay", "z": "z eh d",
    "zero": "z ih r ow", "one": "w ah n", "two": "t uw", "three": "th r iy", "four": "f ao",
    "five": "f ay v", "six": "s ih k s", "seven": "s eh v ax n", "eight": "ey t", "nine": "n ay n",
    "again": "ax g eh n", "now": "n aw", "please": "p l iy z", "soon": "s uw n",
}  # fmt: skip

# The order fixes the ids of a phoneme output layer, so changing it breaks saved models.
PHONEMES = (
    "aa", "ae", "ah", "ao", "aw", "ax", "ay", "b", "ch", "d", "dh", "eh", "ey", "f", "g", "ih",
    "iy", "jh", "k", "l", "m", "n", "ow", "p", "r", "s", "t", "th", "uw", "v", "w", "y", "z",
)  # fmt: skip

_IDS = {phoneme: number for number, phoneme in enumerate(PHONEMES, 1)}  # 0 is the CTC blank

# Visemes are classes of phonemes that look alike on the lips.
# The 12 classes of Neti et al. (2000), which LipNet is analysed with; sources in docs/scoring.md.
VISEMES = {
    "V1": "ao ah aa er oy aw hh",
    "V2": "uw uh ow",
    "V3": "ae eh ey ay",
    "V4": "ih iy ax",
    "A": "l el r y",
    "B": "s z",
    "C": "t d n en",
    "D": "sh zh ch jh",
    "E": "p b m",
    "F": "th dh",
    "G": "f v",
    "H": "ng k g w",
}

_VISEME_OF = {phoneme: name for name, members in VISEMES.items() for phoneme in members.split()}


def phonemes_of(word: str) -> list[str]:
    """The word's ARPAbet phonemes, or an empty list if its pronunciation is not known."""
    return _LEXICON.get(word.lower(), "").split()


def phoneme_ids(text: str) -> list[int]:
    """The ids of the text's phonemes, from 1. The list is empty unless every word is known."""
    words = [phonemes_of(word) for word in text.split()]
    return [_IDS[phoneme] for word in words for phoneme in word] if all(words) else []


def visemes_of(word: str) -> list[str] | None:
    """The word's visemes, or None if its pronunciation is not known."""
    return [_VISEME_OF[phoneme] for phoneme in phonemes_of(word)] or None
