"""Chooses the turn recognizer for the model that a user names."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path

from avsr.errors import UserError
from avsr.recognizers.config import is_whisper
from avsr.recognizers.enrolled.config import is_enrolled
from avsr.transcribe.readers.base import TurnRecognizer
from avsr.transcribe.readers.enrolled import EnrolledTurnRecognizer
from avsr.transcribe.readers.saved import SavedTurnRecognizer
from avsr.transcribe.readers.whisper import DEFAULT, WhisperTurnRecognizer


def open_turn_recognizer(
    model: str | PathLike[str] | None,
    language: str | None,
    allow_plugins: bool,
    search: Mapping[str, object],
) -> TurnRecognizer:
    """Open a Whisper model, a saved model or a vocabulary, and refuse options that it lacks."""
    name = DEFAULT if model is None else fspath(model)
    if is_whisper(name):
        return WhisperTurnRecognizer(name, language, search)
    folder = Path(name)
    recognizer: TurnRecognizer
    if not is_enrolled(folder):
        recognizer = SavedTurnRecognizer(folder, allow_plugins, search)
    elif search:
        raise UserError(f"{name}: an enrolled vocabulary has no search; leave out {min(search)}")
    else:
        recognizer = EnrolledTurnRecognizer(folder, allow_plugins)
    if language:
        raise UserError(f"--language {language}: is for Whisper; {name} reads what it was taught")
    return recognizer
