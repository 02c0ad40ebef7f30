"""Stage 2: extracting audio and landmarks, and fitting the tokenizer and feature statistics.

The tokenizer and the statistics are fitted to each split's training set alone.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log
from avsr.data.archive import append_array
from avsr.data.config import AudioConfig, AugmentConfig
from avsr.data.directory import Directory, Utterance
from avsr.data.example import ExampleStore
from avsr.data.manifest import Manifest
from avsr.data.table import Table, write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.io.stages import fingerprint, producing, stamp_of
from avsr.models.config import SystemConfig
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.points import extract_points
from avsr.recipe.sound import extract_sound
from avsr.text.tokenizer import TokenConfig, Tokenizer

if TYPE_CHECKING:
    from avsr.data.batch import Stream

STATISTICS = "statistics.safetensors"
_STATISTICS_CLIPS = 2000
_MANY_SENTENCES = 100_000


def make_features(
    layout: Layout, config: SystemConfig, jobs: int | None, most_failed: float | None
) -> None:
    """Run stage 2 for one config."""
    manifest = Manifest.read(layout.data)
    if "audio" in config.model.frontends:
        extract_sound(layout, jobs, most_failed)
    if "landmarks" in config.model.frontends:
        extract_points(layout, jobs)
    for split in manifest.splits:
        if Table(layout.data / split.name / "train" / "text"):  # a copy may have only a test set
            log.info("tokens and statistics: %s", fitted(layout, split.name, config))


def fitted(layout: Layout, split: str, config: SystemConfig) -> Path:
    """The folder with `tokens.txt` and the audio statistics, made now if it does not exist."""
    train = layout.data / split / "train"
    text = Table(train / "text")
    if not text:
        raise UserError(
            f"{train}: has no clips; score a saved model with --model, or add the training set"
        )
    dump = Dump.of(layout, config.crop, config.model.frontends.keys() & {"audio"})
    stamp = fingerprint(
        text.digest, config.tokens, config.audio if dump.audio else None, dump.stamps
    )
    folder = layout.features(split) / stamp
    if stamp_of(folder) != stamp:
        with producing(folder, stamp) as draft:
            Tokenizer.fit(config.tokens, _token_sample(config.tokens, text.column())).save(draft)
            if dump.audio:
                _write_statistics(draft, config.audio, dump.store, _untimed(train))
    return folder


def _token_sample(config: TokenConfig, sentences: list[str]) -> list[str]:
    """Limit SentencePiece's training text, to bound its memory, but keep every character."""
    if config.kind != "sentencepiece" or len(sentences) <= _MANY_SENTENCES:
        return sentences
    sample = [sentences[n * len(sentences) // _MANY_SENTENCES] for n in range(_MANY_SENTENCES)]
    return sample + sorted(set("".join(sentences)) - set("".join(sample)))


def _untimed(folder: Path) -> Utterances:
    """The utterances of a data directory, without reading their word timings."""
    return Utterances([Directory(folder, timings=False)])


def _write_statistics(
    folder: Path, config: AudioConfig, store: ExampleStore, utterances: Utterances
) -> None:
    from safetensors.torch import save

    from avsr.data.audio_input import AudioInput

    audio = AudioInput(config, AugmentConfig())
    with_sound = utterances[store.has("audio", utterances.ids)]
    sample = with_sound[:: 1 + len(with_sound) // _STATISTICS_CLIPS]
    audio.fit(stream for _, stream in _sounds(store, sample))
    (folder / STATISTICS).write_bytes(save(audio.state_dict()))


def dump_kaldi_features(layout: Layout, config: SystemConfig) -> None:
    """Write clean audio features as Kaldi matrices, with absolute paths in `feats.scp`."""
    from avsr.data.audio_input import AudioInput

    folder = (layout.out / "dump" / "kaldi").resolve()
    dump = Dump.of(layout, config.crop, {"audio"})
    stamp = fingerprint(folder, config.audio, dump.stamps)
    if stamp_of(folder) != stamp:
        audio = AudioInput(config.audio, AugmentConfig())
        audio.fit([])
        sounds = _sounds(dump.store, _untimed(layout.data / "all"))
        with producing(folder, stamp) as draft, (draft / "feats.ark").open("wb") as ark:
            entries = {}
            for key, stream in sounds:
                matrix = audio.features(stream)[0].flatten(0, 1).numpy()
                offset = append_array(ark, key, matrix, as_matrix=True)
                entries[key] = f"{folder / 'feats.ark'}:{offset}"
            write_table(draft / "feats.scp", entries)
    log.info("features for Kaldi and ESPnet: %s", folder / "feats.scp")


def _sounds(store: ExampleStore, utterances: Sequence[Utterance]) -> Iterator[tuple[str, "Stream"]]:
    from avsr.data.batch import collate_streams

    for utterance in utterances:
        if utterance.id in store.sounds:
            yield utterance.id, collate_streams([store.load(utterance)])["audio"]
