"""Stage 2 of a recipe: extracting audio and face landmarks, and fitting the tokenizer and CMVN.

A split is one train/dev/test division of the corpus. The tokenizer and the audio normalisation
statistics are fitted to each split's training set alone.
"""

from pathlib import Path

from avsr.console import log
from avsr.data.config import AudioConfig
from avsr.data.example import ExampleStore
from avsr.data.manifest import Manifest
from avsr.data.table import Table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.io.cache import cached, fingerprint
from avsr.models.config import SystemConfig
from avsr.recipe.dump import Dump, extract_audio
from avsr.recipe.landmarks import extract_points
from avsr.recipe.layout import Layout
from avsr.recipe.roi import check_precropped
from avsr.text.tokenizer import TokenConfig, Tokenizer

STATISTICS = "statistics.safetensors"
_STATISTICS_CLIPS = 2000
_MANY_SENTENCES = 100_000


def make_features(
    layout: Layout, config: SystemConfig, jobs: int | None, most_failed: float | None
) -> None:
    """Run stage 2 for one config. `most_failed` is the percentage of clips whose audio may fail."""
    manifest = Manifest.read(layout.data)
    if "audio" in config.model.frontends:
        extract_audio(layout, jobs, most_failed)
    if "landmarks" in config.model.frontends:
        check_precropped(layout, config.crop, {"landmarks"})
        extract_points(layout, jobs)
    for split in manifest.splits:
        if Table(layout.data / split.name / "train" / "text"):  # the corpus may be test-only
            log.info("tokens and statistics: %s", tokens_and_statistics(layout, split.name, config))


def tokens_and_statistics(layout: Layout, split: str, config: SystemConfig) -> Path:
    """The folder with `tokens.txt` and the audio statistics, made now if it does not exist."""
    train = layout.data / split / "train"
    text = Table(train / "text")
    if not text:
        raise UserError(
            f"{train}: has no clips; score a saved model with --model, or add the training set"
        )
    dump = Dump.of(layout, config.crop, config.model.frontends.keys() & {"audio"})
    inputs = text.digest, config.tokens, config.audio if dump.audio else None, dump.fingerprints
    folder = layout.features(split) / fingerprint(inputs)  # configs with equal inputs share it
    if not (result := cached(folder, version=1, inputs=inputs)).is_current:
        with result.writing() as draft:
            Tokenizer.fit(config.tokens, _token_sample(config.tokens, text.column())).save(draft)
            if dump.audio:
                clips = Utterances.read(train, timings=False)
                _write_statistics(draft, config.audio, dump.store, clips)
    return folder


def _token_sample(config: TokenConfig, sentences: list[str]) -> list[str]:
    """Limit SentencePiece's training text, to bound its memory, but keep every character."""
    if config.kind != "sentencepiece" or len(sentences) <= _MANY_SENTENCES:
        return sentences
    sample = [sentences[n * len(sentences) // _MANY_SENTENCES] for n in range(_MANY_SENTENCES)]
    return sample + sorted(set("".join(sentences)) - set("".join(sample)))


def _write_statistics(
    folder: Path, config: AudioConfig, store: ExampleStore, utterances: Utterances
) -> None:
    from safetensors.torch import save

    from avsr.data.audio_input import AudioInput
    from avsr.data.batch import collate_streams

    audio = AudioInput(config)
    with_sound = utterances[store.has("audio", utterances.ids)]
    sample = with_sound[:: 1 + len(with_sound) // _STATISTICS_CLIPS]
    audio.fit(collate_streams([store.load(each)])["audio"] for each in sample)
    (folder / STATISTICS).write_bytes(save(audio.state_dict()))
