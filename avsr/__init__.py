"""Audio-visual speech recognition."""

from os import PathLike
from typing import TYPE_CHECKING

from avsr.errors import UserError

if TYPE_CHECKING:
    from avsr.transcribe.transcriber import Transcriber

__all__ = ["UserError", "load"]


def load(
    model: str | PathLike[str], *, allow_plugins: bool = False, **search: object
) -> "Transcriber":
    """Open a saved model's folder. Keywords override its `search` settings: `precision="fp32"`."""
    from avsr.transcribe.transcriber import Transcriber

    return Transcriber(model, allow_plugins, search)
