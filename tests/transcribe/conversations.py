"""Made-up people whose words are written in their sound, and recognisers that read them."""

from itertools import groupby

import numpy as np
from hypothesis import strategies as st

from avsr.face.scene import Scene, TrackedFace
from avsr.recognizers.base import RecognizerSpec, Segment
from avsr.recognizers.loading import find_recognizer
from avsr.recognizers.whisper.long_form import DecodingResult, transcribe_chunks
from avsr.search.word_times import Word, between_pauses, shifted
from avsr.transcribe.frames import Frame
from avsr.transcribe.transcript import (
    OFF_SCREEN,
)

FACES = {x: TrackedFace(x, np.zeros((68, 2)), 1, 0, 0, 0, np.zeros(0)) for x in (1, 2)}
NOBODY = 3  # speaks off the screen


def runs(values):
    at = 0
    for value, run in groupby(values):
        start, at = at, at + len(list(run))
        yield value, start, at


def read_sound(sound):
    """A word that the edge cuts is misread."""
    return [
        Word(f"{int(word)}" if end - start == length else "broken", start / 25, end / 25, 1)
        for (word, length), start, end in runs(map(tuple, sound[:, :2]))
        if word and end - start > 6
    ]


class Listener:
    spec = RecognizerSpec("listener", None, ["a"])

    def transcribe(self, chunks, view, languages):
        found = (shifted(read_sound(x.arrays["audio"]), x.start) for x in chunks)
        return [[Segment.of(run, view, False) for run in between_pauses(words)] for words in found]


class ScriptedWhisper:
    """`write` turns the words that were said in a window into those that it writes."""

    spec = find_recognizer()

    def __init__(self, write=list, no_speech=0.0):
        self.write, self.no_speech, self.heard = write, no_speech, []

    def transcribe(self, chunks, view, languages):
        return transcribe_chunks(self.decode, chunks, self.decode)

    def decode(self, examples):
        assert all(len(each) <= 750 for each in examples)
        self.heard += map(len, examples)
        found = [self.write(read_sound(each.arrays["audio"])) for each in examples]
        return [DecodingResult(x, self.no_speech) for x in found]


def conversation(script, voice=1.0):
    """From each turn's speaker, number of words and following pause."""
    rng, rows, words = np.random.default_rng(0), [], []
    for person, count, pause in script:
        for length in rng.integers(7, 20, count).tolist():
            speaker = OFF_SCREEN if person == NOBODY else str(person)
            words.append((speaker, str(len(words) + 1), len(rows), len(rows) + length))
            rows += [(len(words), length, person)] * length
        rows += [(0, 0, 0)] * pause
    sound = np.pad(np.array(rows, np.float32), [(0, 0), (0, 637)])
    sound[:, 3] = 1e4 * (sound[:, 0] > 0) * (np.arange(len(sound)) % 5 > 0)  # syllables
    return words, [
        Frame(Scene(frame, False, FACES), 0, row, voice * bool(row[0]))
        for frame, row in enumerate(sound)
    ]


def said(stretches):
    return [
        (segment.speaker, word.word, round(25 * word.start), round(25 * word.end))
        for stretch in stretches
        for segment in stretch.segments
        for word in segment.words
    ]


TURNS = st.tuples(
    st.integers(1, NOBODY), st.sampled_from([1, 3, 6, 20, 90]), st.sampled_from([0, 3, 20, 700])
)
