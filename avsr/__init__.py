"""Audio-visual speech recognition. Each name is imported when it is first used."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from avsr.errors import AvsrError, SetupError, UserError

if TYPE_CHECKING:
    from avsr.api.dataset import ClipDataset
    from avsr.api.scoring import score_texts
    from avsr.api.speech_model import SpeechModel, build_model, load_model
    from avsr.face.clip import read_clip
    from avsr.face.spec import CropSpec
    from avsr.score.files import score_files
    from avsr.transcribe.transcriber import Transcriber

__all__ = [
    "AvsrError",
    "ClipDataset",
    "CropSpec",
    "SetupError",
    "SpeechModel",
    "UserError",
    "build_model",
    "load",
    "load_model",
    "read_clip",
    "score_files",
    "score_texts",
]

_MODULES = {
    "ClipDataset": "avsr.api.dataset",
    "CropSpec": "avsr.face.spec",
    "SpeechModel": "avsr.api.speech_model",
    "build_model": "avsr.api.speech_model",
    "load_model": "avsr.api.speech_model",
    "read_clip": "avsr.face.clip",
    "score_files": "avsr.score.files",
    "score_texts": "avsr.api.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'avsr' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def load(
    model: str | PathLike[str] | None = None,
    *,
    language: str | None = None,
    prompt: str | None = None,
    translate: bool = False,
    lips: str | PathLike[str] | None = None,
    allow_plugins: bool = False,
    **search: object,
) -> "Transcriber":
    """Return a `Transcriber` for a name of `avsr models`, a Whisper or a saved model's folder.

    The default is Whisper, for which `language` is a code such as `de`, `prompt` holds names and
    jargon to expect, `translate` makes it write English, and `lips` is a lip-reading model that
    helps it in noise. `allow_plugins` lets a model import the outside code that its config names.
    Other keywords override the decoding settings in the config's `search` section, as in
    `precision="fp32"`.
    """
    from avsr.recognizers.loading import find_recognizer
    from avsr.transcribe.transcriber import Transcriber

    spec = find_recognizer(
        model, language, allow_plugins, search, prompt=prompt, translate=translate, lips=lips
    )
    transcriber = Transcriber(spec)
    transcriber.prepare()
    return transcriber
