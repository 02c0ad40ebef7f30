"""Results of transcription, made without a model."""

import numpy as np

from avsr.face.scene import Scene, TrackedFace
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word, spaced
from avsr.transcribe.transcript import Stretch, Unread


def segment(text, start=0.0, pace=0.3, speaker="1", uncertain=False, streams="a"):
    """`text` is a sentence or a list of words, each of which lasts `pace` seconds."""
    texts = text.split(" ") if isinstance(text, str) else text
    words = [Word(x, start + at * pace, start + (at + 1) * pace, 1.0) for at, x in enumerate(texts)]
    return Segment(speaker, start, words[-1].end, spaced(words), words, streams, uncertain)


def stretch(*speech, faces=(), start=0, seconds):
    """A silent stretch, in which the faces' mouths move throughout."""
    scenes = [
        Scene(frame, False, {x: face(x, (-1) ** (frame % 7 // 2) * (1 + frame % 5)) for x in faces})
        for frame in range(round(25 * start), round(25 * seconds))
    ]
    return Stretch(
        scenes[0].frame,
        scenes,
        np.zeros((len(scenes), 640), np.float32),
        segments=[each for each in speech if isinstance(each, Segment)],
        unread=[each for each in speech if isinstance(each, Unread)],
    )


def face(person, speed, size=100, head=None):
    """`speed` is how fast its mouth opens."""
    lips = np.array([speed, 0, 0.01])
    return TrackedFace(person, np.zeros((68, 2)), size, 0, 0, 0, lips, head=head)
