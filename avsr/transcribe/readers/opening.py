"""Chooses the turn recognizer for the model that a user names."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path

from avsr.errors import UserError
from avsr.recognizers.config import is_whisper
from avsr.recognizers.enrolled.config import is_enrolled
from avsr.transcribe.readers.base import Reader
from avsr.transcribe.readers.enrolled import EnrolledReader
from avsr.transcribe.readers.saved import SavedReader
from avsr.transcribe.readers.whisper import DEFAULT, WhisperReader


def open_reader(
    model: str | PathLike[str] | None,
    language: str | None,
    allow_plugins: bool,
    search: Mapping[str, object],
) -> Reader:
    """Open a Whisper model, a saved model or a vocabulary, and refuse options that it lacks."""
    name = DEFAULT if model is None else fspath(model)
    if is_whisper(name):
        return WhisperReader(name, language, search)
    folder = Path(name)
    reader: Reader
    if not is_enrolled(folder):
        reader = SavedReader(folder, allow_plugins, search)
    elif search:
        raise UserError(f"{name}: an enrolled vocabulary has no search; leave out {min(search)}")
    else:
        reader = EnrolledReader(folder, allow_plugins)
    if language:
        raise UserError(f"--language {language}: is for Whisper; {name} reads what it was taught")
    return reader
