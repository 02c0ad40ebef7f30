"""Transcripts for speaker adaptation: pseudo-labelling, and normalising to the model's tokens."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from avsr.console import log
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.errors import UserError
from avsr.recipe.pseudo_labels import Labeller, NoLabelsError
from avsr.recognizers.saved import SavedModel
from avsr.text.normalise import normalise
from avsr.text.scripts import case_of, lower_case
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig


def pseudo_label(
    clips: list[Utterance],
    store: ExampleStore,
    saved: SavedModel,
    config: ExperimentConfig,
    gpus: int | None,
) -> list[Utterance]:
    """Have a teacher model transcribe the clips without text, and return the confident ones."""
    unlabelled = [each for each in clips if not each.text]
    for video in dict.fromkeys(each.video for each in unlabelled if each.id not in store.sounds):
        log.warning("%s: has no sound and no .txt of its words beside it (left out)", video)
    if not (audible := [each for each in unlabelled if each.id in store.sounds]):
        return []
    assert config.train.pseudo_labels
    teacher = Path(config.train.pseudo_labels.teacher)
    labeller = Labeller(config, teacher, saved.grammar, gpus)
    crop, streams = labeller.inputs(teacher)
    if streams != {"audio"} and (
        crop != config.crop or streams - {"audio", *config.model.frontends}
    ):
        raise UserError(f"{teacher}: reads other video input than the model; let it read sound")
    try:
        case = case_of(each.text for each in clips if each.text)
        return labeller.label(audible, store, case)[0]
    except NoLabelsError:
        if not any(each.text for each in clips):
            raise
        log.warning(
            "%s: gave no confident transcript for the %d clips without a .txt (left out)",
            teacher,
            len(audible),
        )
        return []


def spellable_text(text: str, tokenizer: Tokenizer, language: str) -> str | None:
    """The first normalised form of `text` that can be encoded with no unknown token, or None."""
    plain = normalise(text, language)
    # A model that can write accents and variant letters was trained on text that has them.
    lower = lower_case(unicodedata.normalize("NFC", text), language)
    with_accents = plain if language == "en" else normalise(lower, "")
    forms = (with_accents, plain, plain.upper(), text)
    return next((x for x in forms if x and all(map(tokenizer.spell, x.split()))), None)


def normalise_labels(
    clips: list[Utterance], tokenizer: Tokenizer, language: str, store: ExampleStore
) -> list[Utterance]:
    """Normalise each text. Drop clips that have an unknown token, or more tokens than frames."""
    kept = []
    for clip in clips:
        if not (text := spellable_text(clip.text, tokenizer, language)):
            words = normalise(clip.text, language).split()
            word = next((x for x in words if not tokenizer.spell(x)), clip.text)
            hint = "; spell it out, or give --language" if word.isdigit() and not language else ""
            log.warning("%s: the model cannot write '%s'%s (left out)", clip.video, word, hint)
        elif len(tokenizer.encode(text)) > store.frames[clip.id]:
            log.warning("%s: its transcript is too long for it; check it (left out)", clip.video)
        else:
            kept.append(replace(clip, text=text))
    return kept
