"""The pronunciations of GRID's 51 words, and each phoneme's mouth shape and acoustic targets."""

from typing import NamedTuple


class Mouth(NamedTuple):
    """A mouth shape. Each value is between 0 and 1."""

    opening: float
    width: float
    rounding: float
    teeth: float  # how much of the teeth is visible
    tongue: float  # how much of the tongue is visible


class Sound(NamedTuple):
    """A phoneme's targets for the formant synthesiser."""

    voice: float  # amplitudes of the two sources, from 0 to 1
    frication: float
    f1: float  # formants and the centre of the frication, in Hz
    f2: float
    f3: float
    frication_centre: float = 4000


class Phoneme(NamedTuple):
    """A phoneme's typical duration, mouth shape and sound."""

    seconds: float
    mouth: Mouth
    sound: Sound
    stop: bool = False  # begins with a silent closure


SILENCE = Phoneme(0.1, Mouth(0.08, 0.5, 0.1, 0, 0), Sound(0, 0, 500, 1500, 2500))

# Phonemes that differ only in voicing look the same, as they do on real lips.
_LIPS_SHUT = Mouth(0.0, 0.65, 0.0, 0.0, 0.0)
_LIP_ON_TEETH = Mouth(0.2, 0.65, 0.0, 1.0, 0.0)
_ALVEOLAR = Mouth(0.35, 0.6, 0.0, 0.5, 0.6)
_TEETH_SHUT = Mouth(0.3, 0.95, 0.0, 1.0, 0.0)
_LIPS_PROTRUDED = Mouth(0.4, 0.3, 0.8, 1.0, 0.0)
_TONGUE_BACK = Mouth(0.5, 0.5, 0.1, 0.0, 0.0)

PHONEMES = {
    "iy": Phoneme(0.13, Mouth(0.35, 1.0, 0.0, 0.5, 0.0), Sound(1, 0, 280, 2280, 3000)),
    "ih": Phoneme(0.09, Mouth(0.45, 0.8, 0.0, 0.4, 0.1), Sound(1, 0, 400, 1950, 2550)),
    "ey": Phoneme(0.11, Mouth(0.65, 0.95, 0.0, 0.5, 0.2), Sound(1, 0, 480, 2100, 2700)),
    "eh": Phoneme(0.09, Mouth(0.7, 0.7, 0.0, 0.3, 0.3), Sound(1, 0, 570, 1780, 2480)),
    "ae": Phoneme(0.11, Mouth(0.95, 0.9, 0.0, 0.4, 0.4), Sound(1, 0, 720, 1650, 2400)),
    "aa": Phoneme(0.11, Mouth(1.0, 0.55, 0.1, 0.1, 0.2), Sound(1, 0, 760, 1100, 2450)),
    "ah": Phoneme(0.07, Mouth(0.65, 0.5, 0.1, 0.2, 0.1), Sound(1, 0, 620, 1250, 2400)),
    "ao": Phoneme(0.12, Mouth(0.85, 0.25, 0.7, 0.0, 0.0), Sound(1, 0, 550, 820, 2400)),
    "uw": Phoneme(0.12, Mouth(0.4, 0.05, 1.0, 0.0, 0.0), Sound(1, 0, 310, 880, 2250)),
    "w": Phoneme(0.07, Mouth(0.15, 0.0, 1.0, 0.0, 0.0), Sound(0.6, 0, 290, 620, 2150)),
    "y": Phoneme(0.07, Mouth(0.25, 0.8, 0.3, 0.6, 0.3), Sound(0.6, 0, 250, 2150, 3100)),
    "r": Phoneme(0.07, Mouth(0.35, 0.25, 0.6, 0.4, 0.3), Sound(0.7, 0, 350, 1100, 1450)),
    "l": Phoneme(0.07, Mouth(0.65, 0.55, 0.0, 0.2, 1.0), Sound(0.6, 0, 340, 1050, 2900)),
    "m": Phoneme(0.08, _LIPS_SHUT, Sound(0.4, 0, 240, 900, 2100)),
    "n": Phoneme(0.07, _ALVEOLAR, Sound(0.4, 0, 240, 1650, 2700)),
    "b": Phoneme(0.07, _LIPS_SHUT, Sound(0.5, 0.2, 220, 850, 2100, 900), stop=True),
    "p": Phoneme(0.09, _LIPS_SHUT, Sound(0, 0.7, 400, 850, 2100, 900), stop=True),
    "d": Phoneme(0.07, _ALVEOLAR, Sound(0.5, 0.3, 220, 1700, 2650, 4000), stop=True),
    "t": Phoneme(0.09, _ALVEOLAR, Sound(0, 0.8, 400, 1700, 2650, 4000), stop=True),
    "g": Phoneme(0.07, _TONGUE_BACK, Sound(0.5, 0.3, 220, 2000, 2400, 1900), stop=True),
    "k": Phoneme(0.09, _TONGUE_BACK, Sound(0, 0.8, 350, 2000, 2400, 1900), stop=True),
    "f": Phoneme(0.09, _LIP_ON_TEETH, Sound(0, 0.35, 340, 1100, 2100, 1400)),
    "v": Phoneme(0.08, _LIP_ON_TEETH, Sound(0.35, 0.3, 230, 1100, 2100, 1400)),
    "th": Phoneme(0.08, Mouth(0.35, 0.75, 0, 0.8, 1.0), Sound(0, 0.3, 320, 1350, 2550, 4800)),
    "s": Phoneme(0.09, _TEETH_SHUT, Sound(0, 0.8, 320, 1400, 2550, 6000)),
    "z": Phoneme(0.08, _TEETH_SHUT, Sound(0.35, 0.6, 240, 1400, 2550, 6000)),
    "ch": Phoneme(0.11, _LIPS_PROTRUDED, Sound(0, 0.9, 350, 1800, 2800, 2900), stop=True),
    "jh": Phoneme(0.10, _LIPS_PROTRUDED, Sound(0.4, 0.7, 260, 1800, 2800, 2900)),
}

# A diphthong is written as the two vowels that it glides between.
LEXICON = {
    "bin": "b ih n", "lay": "l ey ih", "place": "p l ey s", "set": "s eh t",
    "blue": "b l uw", "green": "g r iy n", "red": "r eh d", "white": "w aa ih t",
    "at": "ae t", "by": "b aa ih", "in": "ih n", "with": "w ih th",
    "a": "ey ih", "b": "b iy", "c": "s iy", "d": "d iy", "e": "iy iy", "f": "eh f", "g": "jh iy",
    "h": "ey ch", "i": "aa ih", "j": "jh ey ih", "k": "k ey ih", "l": "eh l", "m": "eh m",
    "n": "eh n", "o": "ao uw", "p": "p iy", "q": "k y uw", "r": "aa r", "s": "eh s", "t": "t iy",
    "u": "y uw", "v": "v iy", "x": "eh k s", "y": "w aa ih", "z": "z eh d",
    "zero": "z ih r ao", "one": "w ah n", "two": "t uw", "three": "th r iy", "four": "f ao",
    "five": "f aa ih v", "six": "s ih k s", "seven": "s eh v n", "eight": "ey t",
    "nine": "n aa ih n",
    "again": "ah g eh n", "now": "n aa uw", "please": "p l iy z", "soon": "s uw n",
}  # fmt: skip
