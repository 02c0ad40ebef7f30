"""Live captions of a made-up conversation."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.transcribe.live import captions
from avsr.transcribe.pipeline import TranscriptionPipeline
from tests.transcribe.conversations import TURNS, Listener, conversation, said

pytestmark = pytest.mark.usefixtures("known_speakers")


@settings(max_examples=15)
@given(st.lists(TURNS, min_size=1, max_size=4), st.sampled_from([0, 99]))
def test_live_captions_end_with_every_word_once_and_soon_after_it(script, backlog):
    (words, frames), recognizer = conversation(script), Listener()
    pipeline = TranscriptionPipeline(recognizer.spec, "camera", [], ["a"], None)
    source, final, first_shown = iter(frames), [], {}

    def now():
        return len(frames) - source.__length_hint__()

    for caption in captions(pipeline, recognizer, source, lambda: now() + backlog):
        assert caption.is_final or not backlog
        final += said([caption]) * caption.is_final
        first_shown = {word: now() for _, word, *_ in said([caption])} | first_shown
    assert final == words
    assert backlog or all(first_shown[word] - end <= 25 for _, word, _, end in words)
