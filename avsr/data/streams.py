"""Names for a model's inputs.

A *stream* is one input: `video` (mouth crops), `landmarks` or `audio`. A *view* is the choice of
modalities that a model is run with: `v` (video only), `a` (audio only) or `av` (both).
"""

from collections.abc import Iterable
from typing import Literal, cast

from avsr.errors import UserError

View = Literal["v", "a", "av"]

VIEWS: dict[View, tuple[str, ...]] = {"v": ("video",), "a": ("audio",), "av": ("video", "audio")}


def parse_views(text: str) -> list[View]:
    """Parse the comma-separated views of the option `--streams`, into the order of `VIEWS`."""
    names = {name.strip().lower() for name in text.split(",")}
    if not names <= VIEWS.keys():
        raise UserError(f"--streams {text}: choose from v (lips), a (sound) and av (both)")
    return cast(list[View], [view for view in VIEWS if view in names])


def streams_of(views: Iterable[View]) -> set[str]:
    """The streams that at least one of `views` reads."""
    return {stream for view in views for stream in VIEWS[view]}


def source_of(stream: str) -> str:
    """The modality, `video` or `audio`, that a stream comes from. Landmarks come from video."""
    return "audio" if stream == "audio" else "video"
