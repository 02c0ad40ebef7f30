"""A saved model's `config.yaml`, and its other files that can be read without torch."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from avsr.config import dump_yaml, merge, read_yaml, validate
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.files import finish_replacement, write_text
from avsr.models.config import ModelConfig, PartConfig, SystemConfig
from avsr.search.config import HEAD_KINDS, HeadKind, SearchConfig
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer

FORMAT = 1  # the value of the key `format` for a single model
FUSED_FORMAT = 2  # for a late fusion of a video model and an audio model
WHISPER_FORMAT = 4  # for the folder that stands for a Whisper model in a recipe
LM_FOLDER = "lm"

# The values of keys that a saved config lacks; up to 0.4.0 these were omitted. They are fixed here
# so that changing a default cannot change an old model. Add each new key with the value that older
# models imply.
_IMPLIED = {
    "landmarks": {"points": 33},
    "tokens": {"phrases": False},
    "model": {"window": None, "word_boundary": False},
    "search": {
        "blend": False,
        "gpu_batch_frames": 12800,
        "lm_in_pre_beam": True,
        "length_normalised": False,
    },
}


class SavedConfig(SystemConfig):
    """The contents of a saved model's `config.yaml`."""

    format: int = FORMAT
    streams: list[View] = Field(min_length=1)  # trained on: v (video), a (audio), av (both)
    synthetic: bool = False  # trained on the demo corpus of generated faces and voices
    # The kinds of output head (such as CTC) that decoding can use. They are stored so that the
    # decoding method is known without loading torch.
    readers: tuple[HeadKind, ...] = ("ctc",)
    search: SearchConfig = SearchConfig()

    @classmethod
    def of(cls, system: SystemConfig, **more: Any) -> Self:
        """Copy the `SystemConfig` fields of a larger config (an experiment's), and add `more`."""
        return cls(**{name: getattr(system, name) for name in SystemConfig.model_fields}, **more)

    @classmethod
    def read(cls, folder: Path) -> "SavedConfig":
        finish_replacement(folder)  # finishes an interrupted replacement of the folder
        path = folder / "config.yaml"
        has_weights = (folder / "model.safetensors").is_file()
        is_fusion = (folder / "video" / "config.yaml").is_file()  # its weights are in subfolders
        values = read_yaml(path) if path.is_file() else {}
        if values.get("format") == WHISPER_FORMAT:
            return validate(WhisperConfig, values, path)
        if is_whisper(folder):
            raise UserError(
                f"{folder}: is a Whisper, which cannot be used here; give a saved model"
            )
        if not (path.is_file() and (has_weights or is_fusion)):
            raise UserError(
                f"{folder}: not a saved model; give a folder that holds config.yaml and "
                "model.safetensors, such as exp/compact/partial/model"
            )
        values = merge(_IMPLIED, values)
        if values.get("format") == FUSED_FORMAT:
            return validate(FusedConfig, values, path)
        if values.get("format") != FORMAT:
            raise UserError(f"{path}: format {values.get('format')} is unknown; upgrade avsr")
        return validate(cls, values, path)

    def write(self, folder: Path) -> None:
        write_text(folder / "config.yaml", dump_yaml(self))


class WhisperConfig(SavedConfig):
    """Describes a Whisper model to a recipe, which can then treat it like a saved model."""

    format: int = WHISPER_FORMAT
    whisper: str  # its name on Hugging Face, or the full path of its folder
    language: str | None = None

    @classmethod
    def naming(cls, whisper: Path, language: str | None) -> Self:
        name = str(whisper.resolve()) if whisper.exists() else whisper.as_posix()
        parts = {
            "frontends": {"audio": {"name": "whisper"}},
            "heads": {"decoder": {"name": "whisper"}},
        }
        values = {"model": parts, "streams": ["a"], "readers": ["decoder"]}
        return validate(cls, values | {"whisper": name, "language": language}, whisper)


class FusedConfig(SavedConfig):
    """The config of a late fusion, whose two models are in the subfolders `video` and `audio`.

    `model` only lists their frontends and heads. Each model is built from its own config.
    """

    format: int = FUSED_FORMAT
    audio_weight: float = Field(0.5, ge=0, le=1)  # the video model has 1 - audio_weight

    @classmethod
    def joining(cls, video_folder: Path, audio_folder: Path) -> "FusedConfig":
        """The config that fuses the models in these folders. They must have the same tokens."""
        video, audio = _read_component(video_folder, "v"), _read_component(audio_folder, "a")
        tokens = Tokenizer.load(video.tokens, video_folder).tokens
        if tokens != Tokenizer.load(audio.tokens, audio_folder).tokens:
            raise UserError(
                f"{audio_folder}: has other tokens than {video_folder}; train both on the same "
                "text with the same 'tokens' settings"
            )
        if ("classifier" in video.readers) != ("classifier" in audio.readers):
            raise UserError(
                f"{video_folder} and {audio_folder}: one reads single words and the other "
                "sentences; give two of one kind"
            )
        video_model, audio_model = (
            video.model.restricted_to({"video"}),
            audio.model.restricted_to({"audio"}),
        )
        model = ModelConfig(
            frontends=video_model.frontends | audio_model.frontends,
            fusion=PartConfig(name="late"),
            word_boundary=video_model.word_boundary or audio_model.word_boundary,
            heads=video_model.heads | audio_model.heads,
        )
        return cls.of(
            video.model_copy(update={"audio": audio.audio, "model": model}),
            streams=list(VIEWS),
            synthetic=video.synthetic or audio.synthetic,
            readers=tuple(x for x in HEAD_KINDS if x in video.readers + audio.readers),
            search=max(video.search, audio.search, key=lambda search: search.beam),
        )


def _read_component(folder: Path, view: View) -> SavedConfig:
    config, [source] = SavedConfig.read(folder), VIEWS[view]
    if isinstance(config, FusedConfig):
        raise UserError(f"{folder}: is itself a late fusion; give a model that it was made from")
    if "custom" in config.readers:
        raise UserError(
            f"{folder}: has a head that decodes its own output, which late fusion cannot combine "
            "with another model's; give a model without that head"
        )
    if view not in config.streams or not config.readers:
        raise UserError(
            f"{folder}: was not trained to read words from {source} alone; give a model of the "
            "lips first and one of the sound second"
        )
    return config


def is_whisper(model: str | Path) -> bool:
    """Whether `model` is the folder or the Hugging Face name of a Whisper model.

    A name must contain "whisper", so that a mistyped folder is not looked up on Hugging Face.
    """
    folder, name = Path(model), str(model)
    finish_replacement(folder)
    if folder.exists():
        return (folder / "config.json").is_file() and not (folder / "config.yaml").exists()
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)) and "whisper" in name.lower()


def read_grammar(folder: Path) -> Grammar | None:
    return Grammar.read(folder / "grammar.txt") if (folder / "grammar.txt").exists() else None


def write_grammar(folder: Path, grammar: Grammar | None) -> None:
    if grammar:
        write_text(folder / "grammar.txt", str(grammar))


def read_words(folder: Path) -> Counter[str] | None:
    """The words of the training text, with their counts."""
    path = folder / "words.txt"
    if not path.exists():
        return None
    table = read_table(path)
    for word, count in table.items():
        if count and not count.isdecimal():
            raise UserError(f"{path}: '{word} {count}' is not a word and its count; correct it")
    return Counter({word: int(count or 1) for word, count in table.items()})
