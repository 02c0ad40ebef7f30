"""Audio-visual speech recognition."""

from os import PathLike
from typing import TYPE_CHECKING

from avsr.errors import AvsrError, SetupError, UserError

if TYPE_CHECKING:
    from avsr.transcribe.transcriber import Transcriber

__all__ = ["AvsrError", "SetupError", "UserError", "load"]


def load(
    model: str | PathLike[str] | None = None,
    *,
    language: str | None = None,
    allow_plugins: bool = False,
    **search: object,
) -> "Transcriber":
    """Open a saved model's folder, or a Whisper model by name or folder; by default, Whisper.

    `language` is a code such as `de`, for Whisper. Other keywords override the model's `search`
    settings: `precision="fp32"`.
    """
    from avsr.transcribe.transcriber import Transcriber

    transcriber = Transcriber(model, allow_plugins, search, language)
    transcriber.prepare()
    return transcriber
