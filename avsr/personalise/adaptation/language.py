"""Detecting the language of a new speaker's clips when `--language` is not given.

The language selects the text normalisation rules, and is passed to Whisper if Whisper is the
`teacher`, the model that transcribes clips without text. In that case it is inferred from the
audio. Otherwise the transcripts are tried first.
"""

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
_DETECTION_FRAMES = 120 * FPS  # the audio that Whisper gets, sampled evenly from the clips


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
        return _language_of_audio(audible, store, teacher, gpus)
    shares = _in_vocabulary_rates([each.text for each in clips if each.text], saved)
    if not shares:
        return ""
    if shares[best := max(shares, key=shares.__getitem__)] > 0.5:
        return best
    whisper = teacher if is_whisper(teacher) else SMALLEST_WHISPER
    return _language_of_audio(audible, store, whisper, gpus) if audible else ""


def _in_vocabulary_rates(texts: Sequence[str], saved: SavedModel) -> dict[str, float]:
    """For each language, the in-vocabulary fraction of the words that its normalisation changes.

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


def _language_of_audio(
    clips: Sequence[Utterance], store: ExampleStore, whisper: str, gpus: int | None
) -> str:
    """Run Whisper's language ID on concatenated clips, as it often errs on one short sentence."""
    from avsr.recognizers.whisper import WhisperRecognizer

    step = max(1, sum(store.frames[each.id] for each in clips) // _DETECTION_FRAMES)
    sound = np.concatenate([store.sound(each.id) for each in clips[::step]])[:_DETECTION_FRAMES]
    recognizer = WhisperRecognizer(whisper, choose_device(gpus))
    return recognizer.detect_language([Example("the clips", {"audio": sound})])
