"""Fixtures for the tests of transcription."""

import pytest

from avsr.transcribe import turns
from avsr.transcribe.speakers import Turn
from tests.transcribe.conversations import NOBODY, runs


@pytest.fixture(scope="module")
def known_speakers():
    """Take each turn's speaker from the made-up sound, in place of the lips."""

    def find_turns(scenes, samples, spans):
        who, first = samples.reshape(-1, 640)[:, 2].astype(int), scenes[0].frame
        return [
            Turn(start + a, start + b, None if person == NOBODY else int(person), 1)
            for start, end in spans
            for person, a, b in runs(who[start - first : end - first])
            if person
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turns, "find_turns", find_turns)
        yield
