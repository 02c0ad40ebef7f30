"""Visemes: classes of phonemes that look alike on the lips."""

from avsr.text.phonemes import phonemes_of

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


def visemes_of(word: str) -> list[str] | None:
    """None for a word whose pronunciation is not known."""
    return [_VISEME_OF[phoneme] for phoneme in phonemes_of(word)] or None
