"""Fine-tuning a saved model on a few clips, in rounds of forced alignment and then training.

A view is the input that the model is given: video (`v`), audio (`a`) or both (`av`).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from avsr.config import apply_overrides, validate
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.data.streams import View
from avsr.data.utterances import Utterances
from avsr.models.model import Model
from avsr.recipe.inference import Recognize, recognize_clips, with_timings
from avsr.recipe.training_run import fit_model
from avsr.recipe.training_sets import TrainingSets
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.score.counts import count_word_errors
from avsr.search.word_times import Word
from avsr.train.config import ExperimentConfig
from avsr.train.distributed import Ranks

_SMALL_MODEL_SIZE = 20e6  # parameters; larger models get a lower learning rate and smaller batches
_EXAMPLES_PER_ROUND = 440  # clips times epochs


def tuning_config(
    saved: SavedModel, labels: dict[str, object], clips: int, overrides: Sequence[str]
) -> ExperimentConfig:
    """The training config for this many clips. `labels` are the `train.pseudo_labels` settings."""
    small = sum(each.numel() for each in saved.model.parameters()) < _SMALL_MODEL_SIZE
    train = {"optimizer": "muon", "learning_rate": 2e-3, "batch_size": 4}
    if not small:
        train = {"optimizer": "adamw", "learning_rate": 1e-4, "batch_frames": 400}
    epochs = max(3, min(40, math.ceil(_EXAMPLES_PER_ROUND / clips))) if small else 3
    augment = {"trim": 0.85, "stutter": 0.03, "shift": 1.5, "zoom": 0.04, "flip": True}
    # `splice` joins words from different clips, which gives valid sentences only under a grammar.
    augment |= {"splice": 0.4 * bool(saved.grammar), "babble": 0.4 * ("av" in saved.config.streams)}
    system = saved.config.model_dump(mode="json", include=set(ExperimentConfig.model_fields))
    values = system | {
        "augment": augment,
        "train": train | {"epochs": epochs, "compile": False, "pseudo_labels": labels},
    }
    return validate(ExperimentConfig, apply_overrides(values, overrides), "--set")


@dataclass(frozen=True)
class FineTuner:
    """Trains and scores a copy of a saved model. Each round updates `saved` in place."""

    saved: SavedModel
    config: ExperimentConfig
    store: ExampleStore
    views: list[View]  # to train on; the first, which relies most on video, is the one scored
    device: torch.device

    @classmethod
    def of(
        cls, saved: SavedModel, config: ExperimentConfig, store: ExampleStore, device: torch.device
    ) -> "FineTuner":
        torch.manual_seed(config.train.seed)
        model = Model(saved.config, len(saved.tokenizer))
        model.load_state_dict(saved.model.state_dict())
        known: tuple[View, ...] = ("v", "av", "a") if store.sounds else ("v",)
        views = [view for view in known if view in saved.config.streams]
        return cls(replace(saved, model=model), config, store, views, device)

    def train_round(self, clips: Sequence[Utterance], folder: Path) -> None:
        """Align the words again, since alignment improves as the model adapts, and then train."""
        view: View = "av" if "av" in self.views else self.views[0]
        found = self._run(partial(self._recognizer().align, view=view), clips)
        timed = Utterances.of([with_timings(clip, found[clip.id]) for clip in clips])
        fit_model(
            self.saved.model.train(),
            self.saved.tokenizer,
            self.config,
            self.views,
            TrainingSets(train=timed, dev=timed[:0], unlabelled=timed[:0]),
            self.store,
            Ranks(self.device),
            folder / "last.ckpt",
            folder / "logs",
        )

    def wer(self, clips: Sequence[Utterance]) -> float:
        """The word error rate on `clips`, in percent."""
        found = self._run(partial(self._recognizer().recognize, view=self.views[0]), clips)
        hypotheses = [" ".join(x.word for x in found[clip.id]).lower() for clip in clips]
        errors, words = count_word_errors([clip.text.lower() for clip in clips], hypotheses).sum(0)
        return round(float(100 * errors / words), 1)

    def _recognizer(self) -> NeuralRecognizer:
        return NeuralRecognizer(self.saved, self.config.search, self.device)

    def _run(self, recognize: Recognize, clips: Sequence[Utterance]) -> dict[str, list[Word]]:
        found = recognize_clips(recognize, clips, self.store, self.config.search.batch_frames)
        return {clip.id: words for clip, words in found}
