"""The models that the page offers. A request can choose among them, but cannot name another."""

import threading
from typing import NamedTuple

from pydantic import BaseModel, Field

from avsr.errors import UserError
from avsr.recognizers.config import is_whisper
from avsr.recognizers.loading import DEFAULT_MODEL, find_recognizer
from avsr.recognizers.named.listing import list_models
from avsr.transcribe.transcriber import Transcriber

_WHISPERS = {
    "openai/whisper-tiny": "the fastest, and the least accurate",
    "openai/whisper-base": "fast enough for live captions",
    DEFAULT_MODEL: "a good balance on a CPU",
    "openai/whisper-large-v3-turbo": "the most accurate; it needs a GPU",
}


class Choice(BaseModel, frozen=True):
    """A model and its options, as `avsr.load` takes them."""

    model: str
    language: str | None = Field(None, max_length=20)
    lips: str | None = None
    prompt: str | None = Field(None, max_length=2000)
    translate: bool = False


class Offer(NamedTuple):
    """One entry of the page's menus of models."""

    name: str
    note: str
    is_whisper: bool
    reads_lips: bool
    licence: str = ""  # what the user is told before a download, if one is needed


class Models:
    """The models of the command line, Whisper's usual sizes, and the models that have names."""

    def __init__(self, default: Choice, allow_plugins: bool = False) -> None:
        self.default, self._allow_plugins = default, allow_plugins
        self._loaded: dict[Choice, Transcriber] = {}
        self._lock = threading.Lock()

    def offered(self) -> list[Offer]:
        offers = {name: Offer(name, note, True, False) for name, note in _WHISPERS.items()}
        for row in list_models():
            if row["availability"] != "import":
                terms = f"{row['megabytes']} MB; {row['licence']}; {row['copy_by']}"
                details = (
                    row["description"],
                    False,
                    "v" in row["streams"],
                    terms * (not row["cached"]),
                )
                offers[row["name"]] = Offer(row["name"], *details)
        for name in filter(None, (self.default.model, self.default.lips)):
            whisper = is_whisper(name)
            offers.setdefault(name, Offer(name, "from the command line", whisper, not whisper))
        return list(offers.values())

    def check(self, choice: Choice) -> None:
        """Refuse a choice that is not on offer."""
        names = [offer.name for offer in self.offered()]
        for name in filter(None, (choice.model, choice.lips)):
            if name not in names:
                raise UserError(f"{name}: is not one of this page's models; choose another")

    def load(self, choice: Choice) -> Transcriber:
        """The transcriber, whose weights are read on first use. Only the latest one is kept."""
        self.check(choice)
        with self._lock:
            if choice not in self._loaded:
                options = choice.model_dump(exclude={"model", "language"})
                spec = find_recognizer(
                    choice.model, choice.language, self._allow_plugins, **options
                )
                self._loaded = {choice: Transcriber(spec)}
            return self._loaded[choice]
