"""Results of transcription, made without a model."""

import numpy as np

from avsr.face.scene import Scene
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word, spaced
from avsr.transcribe.transcript import Stretch, Unread


def segment(text, start=0.0, pace=0.3, speaker="1", uncertain=False):
    """`text` is a sentence or a list of words, each of which lasts `pace` seconds."""
    texts = text.split(" ") if isinstance(text, str) else text
    words = [Word(x, start + at * pace, start + (at + 1) * pace, 1) for at, x in enumerate(texts)]
    return Segment(speaker, start, words[-1].end, spaced(words), words, "a", uncertain)


def stretch(*speech, faces=(), seconds):
    """A stretch that ends at `seconds`. Only its last frame is there."""
    last = round(25 * seconds) - 1
    return Stretch(
        last,
        [Scene(last, False, dict.fromkeys(faces))],
        np.zeros((1, 640)),
        segments=[each for each in speech if isinstance(each, Segment)],
        unread=[each for each in speech if isinstance(each, Unread)],
    )
