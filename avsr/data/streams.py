"""Stream names, and views: the modalities that a model reads (`v` video, `a` audio, `av` both)."""

from collections.abc import Iterable
from typing import Literal, cast

from avsr.errors import UserError

View = Literal["v", "a", "av"]

VIEWS: dict[View, tuple[str, ...]] = {"v": ("video",), "a": ("audio",), "av": ("video", "audio")}


def parse_views(text: str) -> list[View]:
    """Parse the value of `--streams`. The result is in the order of `VIEWS`."""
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
