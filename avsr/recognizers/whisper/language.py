"""Chooses the language of some speech, given Whisper's probabilities and the speech before it."""

from collections import Counter
from collections.abc import Mapping

_SURE = 0.9  # the probability at which a recording is believed to change language
# English is assumed if no language reaches the first probability and English reaches the second.
_LIKELY, _POSSIBLY_ENGLISH = 0.5, 0.05


def choose_language(
    probabilities: Mapping[str, float], frames: int, heard: Counter[str] | None
) -> str:
    """The language of `frames` of speech. `heard` counts each one's frames, and is updated."""
    best = max(probabilities, key=probabilities.__getitem__)
    probability = probabilities[best]
    # Noise spreads the probability of English, most of the training data, over many languages.
    if probability < _LIKELY and probabilities.get("en", 0) >= _POSSIBLY_ENGLISH:
        best = "en"
    if heard is None:
        return best
    if weight := int(probability * frames):
        heard[best] += weight
    return best if probability > _SURE or not heard else heard.most_common(1)[0][0]
