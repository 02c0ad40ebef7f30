"""The training, dev and unlabelled utterances of one training run."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.console import log
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.data.filtering import check_word_timings, filter_utterances
from avsr.data.table import write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError, suggest
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig


class TrainingSets(NamedTuple):
    """The utterances that a config uses from one split (a train/dev/test division of a corpus)."""

    train: Utterances
    dev: Utterances
    unlabelled: Utterances  # empty unless the config can train on clips without text

    @classmethod
    def read(cls, split: Path, config: ExperimentConfig) -> "TrainingSets":
        train, dev = Utterances.read(split / "train"), Utterances.read(split / "dev")
        if wanted := config.train.words:
            chosen = _chosen_words(wanted, set(train.texts()))
            train, dev = (
                each[np.array([text in chosen for text in each.texts()], bool)]
                for each in (train, dev)
            )
        if config.model.word_boundary:
            check_word_timings(train, split / "train")
        single = config.model.classifies_words and not config.tokens.phrases
        if single and (sentence := _first_sentence(train)):
            raise UserError(
                f"{split / 'train' / 'text'}: '{sentence.id}' is not one word, and this config "
                "classifies single words; choose a config for sentences"
            )
        needs_no_text = config.train.distil or config.model.predicts_audio_units
        folder = split / "unlabelled"
        unlabelled = Utterances.read(folder) if needs_no_text and folder.exists() else train[:0]
        return cls(train, dev, unlabelled)

    def usable(
        self, store: ExampleStore, config: ExperimentConfig, ctc_tokenizer: Tokenizer | None
    ) -> tuple["TrainingSets", dict[str, str]]:
        """The sets without clips that cannot be used, and the cause for each clip that is left out.

        For a CTC model, pass `ctc_tokenizer` to drop the clips that are too short for their text.
        """
        kept, failed = dict[str, Utterances](), dict[str, str]()
        for name, members in self._asdict().items():
            kept[name], causes = filter_utterances(
                members, store, config.model.frontends, ctc_tokenizer
            )
            if name != "dev" and (limit := config.train.max_frames):  # the sampler skips these
                for clip in kept[name][store.frames.of(kept[name].ids) > limit]:
                    causes[clip.id] = f"{clip.video}: has over {limit} frames (train.max_frames)"
            failed |= {key: f"({name}) {cause}" for key, cause in causes.items()}
        return TrainingSets(**kept), failed

    def with_labels(self, labelled: Sequence[Utterance]) -> "TrainingSets":
        """Move these pseudo-labelled utterances from the unlabelled set to the training set."""
        labelled = Utterances.of(labelled)
        left = self.unlabelled[~np.isin(self.unlabelled.ids, labelled.ids)]
        return TrainingSets(self.train + labelled, self.dev, left)

    @property
    def digests(self) -> list[str]:
        """Values that change whenever a clip's id, speaker, text or timings do."""
        return [each.digest for each in (self.train, self.dev, self.unlabelled)]


def report_failed(failed: dict[str, str], path: Path) -> None:
    """List the clips that training leaves out. It names files, so keep it out of the model."""
    write_table(path, failed)
    if failed:
        first = min(failed)
        log.warning(
            "%d clips are left out of training, such as %s %s; the causes are in %s",
            *(len(failed), first, failed[first], path),
        )


def _first_sentence(utterances: Utterances) -> Utterance | None:
    texts = enumerate(utterances.texts())
    return next((utterances[row] for row, text in texts if len(text.split()) != 1), None)


def _chosen_words(wanted: int | tuple[str, ...], labels: set[str]) -> set[str]:
    """The word classes of `train.words`: those listed, or that many chosen by their hashes."""
    if isinstance(wanted, int):
        return set(sorted(labels, key=lambda label: (zlib.crc32(label.encode()), label))[:wanted])
    for word in wanted:
        if word not in labels:
            raise UserError(
                f"train.words: no training clip is of '{word}'; {suggest(word, labels)}"
            )
    return set(wanted)
