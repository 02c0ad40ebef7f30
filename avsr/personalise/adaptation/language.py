"""Detecting the language of a new speaker's clips when `--language` is not given."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from avsr.clock import FPS
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.models.device import choose_device
from avsr.personalise.adaptation.labels import spellable_text
from avsr.recognizers.config import is_whisper
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import WORD_START

SMALLEST_WHISPER = "openai/whisper-tiny"

# The languages for which `normalise` has rules about numbers, capitals or variant letters.
_WITH_OWN_RULES = "en", "ar", "el", "fa", "tr"
_DETECTION_FRAMES = 120 * FPS  # taken evenly from all of the clips


def detect_language(
    clips: Sequence[Utterance],
    store: ExampleStore,
    saved: SavedModel,
    teacher: str,
    gpus: int | None,
) -> str:
    """The code of the clips' language, or an empty string if it is unknown or changes no label."""
    audible = [each for each in clips if each.id in store.sounds]
    if is_whisper(teacher) and not all(each.text for each in audible):
        return _language_of_sound(audible, store, teacher, gpus)
    shares = _known_shares([each.text for each in clips if each.text], saved)
    if not shares:
        return ""
    if shares[best := max(shares, key=shares.__getitem__)] > 0.5:
        return best
    whisper = teacher if is_whisper(teacher) else SMALLEST_WHISPER
    return _language_of_sound(audible, store, whisper, gpus) if audible else ""


def _known_shares(texts: Sequence[str], saved: SavedModel) -> dict[str, float]:
    """For each language, the share of the words changed by its rules that the model knows.

    English rules turn "2" into "two", for example, which only an English model has as a word.
    """
    tokenizer = saved.tokenizer
    whole_words = (x.removeprefix(WORD_START) for x in tokenizer.tokens if x.startswith(WORD_START))
    known = {word.lower() for word in (*whole_words, *(saved.words or ()))}

    def words(language: str) -> Counter[str]:
        labels = (spellable_text(text, tokenizer, language) or "" for text in texts)
        return Counter(word for label in labels for word in label.lower().split())

    neutral = words("")
    changed = {language: words(language) - neutral for language in _WITH_OWN_RULES}
    return {
        language: sum(count for word, count in own.items() if word in known) / own.total()
        for language, own in changed.items()
        if own
    }


def _language_of_sound(
    clips: Sequence[Utterance], store: ExampleStore, whisper: str, gpus: int | None
) -> str:
    """Ask Whisper, on the clips joined together, since one short sentence often misleads it."""
    from avsr.recognizers.whisper import WhisperRecognizer

    step = max(1, sum(store.frames[each.id] for each in clips) // _DETECTION_FRAMES)
    sound = np.concatenate([store.sound(each.id) for each in clips[::step]])[:_DETECTION_FRAMES]
    recognizer = WhisperRecognizer(whisper, choose_device(gpus))
    return recognizer.detect_language([Example("the clips", {"audio": sound})])
