"""Finds and loads the recognizer for a model's folder or name.

This is the one place that tells the kinds of model apart. Torch is imported only by loading.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from avsr.clock import FPS
from avsr.config import validate
from avsr.console import log
from avsr.data.streams import VIEWS
from avsr.errors import UserError
from avsr.recognizers.base import Recognizer, RecognizerSpec
from avsr.recognizers.config import FusedConfig, SavedConfig, WhisperConfig, is_whisper
from avsr.recognizers.enrolled.config import EnrolledConfig, is_enrolled
from avsr.recognizers.named.catalogue import LIP_READER
from avsr.recognizers.source import find_model
from avsr.search.config import SearchConfig
from avsr.text.grammar import Grammar

if TYPE_CHECKING:
    import torch

    from avsr.recognizers.neural.base import SavedRecognizer
    from avsr.recognizers.whisper import WhisperRecognizer

# The largest Whisper that is faster than real time on a laptop's CPU. Smaller ones are poor outside
# English.
DEFAULT_MODEL = "openai/whisper-small"

_MAX_WORD_CLIP = 5 * FPS  # frames; the longest recording that a word classifier accepts

Settings = Mapping[str, object]


def find_recognizer(
    model: str | PathLike[str] | None = None,
    language: str | None = None,
    allow_plugins: bool = False,
    search: Settings | None = None,
    *,
    prompt: str | None = None,
    translate: bool = False,
    lips: str | PathLike[str] | None = None,
) -> RecognizerSpec:
    """Describe the recognizer for `model`, without loading it yet.

    `model` is a name of `avsr models`, a Whisper, a folder made by training or importing, or a
    folder of one person's phrase templates made by `avsr enrol`. `search` overrides its decoding
    settings; an option that it lacks is refused. `allow_plugins` lets the model's config import
    third-party code. `language`, `prompt`, `translate` and `lips` are for Whisper only.
    """
    name, search = DEFAULT_MODEL if model is None else fspath(model), search or {}
    if is_whisper(folder := find_model(name)):
        spec = _whisper_spec(name, language, search, prompt, translate)
        if lips and translate:
            raise UserError("--translate: the lips cannot help with a translation; leave out one")
        return _with_lips(spec, fspath(lips), allow_plugins) if lips else spec
    describe = _enrolled_spec if is_enrolled(folder) else _saved_spec
    spec = describe(name, folder, allow_plugins, search)
    given = {
        f"--language {language}": language,
        "--prompt": prompt,
        "--translate": translate,
        "--lips": lips,
    }
    if option := next(filter(given.get, given), None):
        raise UserError(f"{option}: is for Whisper; {name} reads what it was taught")
    return spec


def load_saved(
    folder: Path,
    search: SearchConfig,
    device: "torch.device",
    allow_plugins: bool = False,
    grammar: Grammar | None = None,
) -> "SavedRecognizer":
    """Load a trained or imported model, or a late fusion of two. `grammar` replaces its own."""
    from avsr.recognizers.neural.late_fusion import LateFusionRecognizer
    from avsr.recognizers.neural.recognizer import NeuralRecognizer
    from avsr.recognizers.saved import SavedModel

    config = SavedConfig.read(folder)
    if isinstance(config, WhisperConfig):
        from avsr.recognizers.whisper.saved import SavedWhisper

        return SavedWhisper(config, search, device)
    if isinstance(config, FusedConfig):
        video, audio = (
            replace(each, grammar=grammar or each.grammar)
            for each in SavedModel.load_fused(folder, allow_plugins)
        )
        return LateFusionRecognizer.of(config, video, audio, search, device)
    saved = SavedModel.load(folder, allow_plugins)
    saved = replace(saved, grammar=grammar or saved.grammar)
    return NeuralRecognizer(saved, search, device, share_weights=True)


def _saved_spec(
    name: str, folder: Path, allow_plugins: bool, overrides: Settings
) -> RecognizerSpec:
    config = SavedConfig.read(folder)
    if isinstance(config, WhisperConfig):
        return _whisper_spec(config.whisper, config.language, overrides, None, False)
    if config.model.word_boundary:
        raise UserError(
            f"{folder}: must be told where the word starts and ends, which a video does not "
            "say; use a model trained with model.word_boundary=false"
        )
    search = validate(SearchConfig, config.search.model_dump() | dict(overrides), "search")

    def load() -> Recognizer:
        from avsr.models.device import choose_device

        recognizer = load_saved(folder, search, choose_device(), allow_plugins)
        if config.synthetic:
            log.warning("%s: trained on the synthetic demo; it cannot read real people", name)
        if grammar := recognizer.grammar:
            log.info("%s: knows only sentences of the form: %s", name, " ".join(grammar.slots))
        return recognizer

    classifies_words = "classifier" in config.readers
    return RecognizerSpec(
        name,
        load,
        [view for view in VIEWS if view in config.streams],
        config.crop,
        landmarks="landmarks" in config.model.frontends,
        whole_clips=classifies_words,
        max_frames=_MAX_WORD_CLIP if classifies_words else None,
    )


def _whisper_spec(
    name: str, language: str | None, search: Settings, prompt: str | None, translate: bool
) -> RecognizerSpec:
    if unused := sorted(search.keys() - {"precision", "grammar"}):
        option = unused[0].replace("_", "-")
        raise UserError(f"--{option}: {name} has no such setting; leave it out")
    precision = validate(SearchConfig, dict(search), "search").precision

    def load() -> Recognizer:
        from avsr.recognizers.whisper import WhisperRecognizer

        whisper = WhisperRecognizer(name, None, language, precision=precision)
        if words := (prompt or "").split():
            whisper = whisper.with_user_prompt(" ".join(words))
        return whisper.translating() if translate else whisper

    return RecognizerSpec(name, load, ["a"], batch_frames=120 * FPS, margin=10, rejects_noise=True)


def _with_lips(whisper: RecognizerSpec, name: str, allow_plugins: bool) -> RecognizerSpec:
    folder = find_model(name)
    is_saved = not (is_whisper(folder) or is_enrolled(folder))
    lips = _saved_spec(name, folder, allow_plugins, {}) if is_saved else None
    if not (lips and "v" in lips.views):
        raise UserError(
            f"--lips {name}: give a trained model that reads lips alone, such as {LIP_READER}"
        )

    def load() -> Recognizer:
        from avsr.recognizers.whisper_lips import WhisperWithLips

        reader: Any = lips.load()
        video_model = getattr(reader, "video", reader)  # of a late fusion
        return WhisperWithLips(cast("WhisperRecognizer", whisper.load()), video_model)

    return replace(
        whisper,
        load=load,
        views=["v", "a", "av"],
        crop=lips.crop,
        landmarks=lips.landmarks,
        margin=lips.margin,
        batch_frames=lips.batch_frames,
    )


def _enrolled_spec(
    name: str, folder: Path, allow_plugins: bool, search: Settings
) -> RecognizerSpec:
    from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer

    if search:
        raise UserError(f"{folder}: an enrolled vocabulary has no search; leave out {min(search)}")
    load = partial(EnrolledRecognizer.load, folder, allow_plugins)
    crop = EnrolledConfig.read(folder).crop
    return RecognizerSpec(name, load, ["v"], crop, whole_clips=True)
