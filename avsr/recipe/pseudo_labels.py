"""Pseudo-labelling: transcribing unlabelled clips with a teacher model, as Auto-AVSR does.

The result is a data directory of the clips whose transcripts were kept. Its file `labelled_by`
names the teacher, and `confidence` has the lowest word confidence of every transcribed clip.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log, progress
from avsr.data.directory import TimedWord, Utterance, write_directory
from avsr.data.example import Example
from avsr.data.manifest import Manifest
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table, write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.stages import fingerprint, producing, stamp_of
from avsr.parallel import run_on_gpus
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.pretrained import allows_plugins, recognition_identity, teacher_view
from avsr.recipe.stored_clips import Read, read_stored
from avsr.recognizers.config import SavedConfig, is_whisper
from avsr.recognizers.loading import load_saved
from avsr.search.config import BATCH_KEYS
from avsr.search.word_times import Word
from avsr.text.grammar import Grammar
from avsr.text.scripts import case_of
from avsr.train.config import ExperimentConfig, PseudoLabelConfig

if TYPE_CHECKING:
    import torch

    from avsr.recognizers.neural.base import SavedRecognizer


class NoLabelsError(UserError):
    """No transcript reached the confidence threshold."""


@dataclass(frozen=True)
class PseudoLabelling:
    """Labels clips for the config `student`.

    The `aligner`, or else the teacher, times the words.
    """

    layout: Layout
    student: ExperimentConfig
    teacher: Path  # a saved model, or Whisper's folder or name
    aligner: Path | None
    grammar: Grammar | None
    gpus: int | None

    @property
    def settings(self) -> PseudoLabelConfig:
        assert self.student.train.pseudo_labels
        return self.student.train.pseudo_labels

    @property
    def _device(self) -> "torch.device":
        from avsr.models.device import choose_device

        return choose_device(self.gpus)

    def run(self, source: Path, folder: Path) -> Utterances:
        """Label the data directory `source` into `folder`, unless that is up to date."""
        clips, models = Utterances.read(source), filter(None, [self.teacher, self.aligner])
        inputs = [
            (recognition_identity(model), self._dumps[model].fingerprints) for model in models
        ]
        # Whisper writes lower case and Auto-AVSR capitals, and the student's tokens know only one.
        case = case_of(read_table(source.with_name("train") / "text").values())
        stamp = fingerprint(clips.digest, inputs, self.settings, self.grammar, case is str.upper)
        if stamp_of(folder) != stamp:
            run_on_gpus(partial(self._label, source, case, folder, stamp), self.gpus)
        kept = Utterances.read(folder)
        log.info("pseudo-labels for %d of %d clips: %s", len(kept), len(clips), folder)
        return kept

    def _label(self, source: Path, case: Callable[[str], str], folder: Path, stamp: str) -> None:
        clips, confidences, kept = Utterances.read(source), {}, []
        for clip, words in self._read(self.teacher, self._transcriber(), clips, "labelling"):
            if not words:
                continue
            confidences[clip.id] = min(each.confidence for each in words)
            text = case(" ".join(each.word for each in words))
            allowed = not self.grammar or self.grammar.accepts(text)
            if allowed and confidences[clip.id] >= self.settings.confidence:
                kept.append(replace(clip, text=text))
        if not kept:
            raise NoLabelsError(
                f"{self.teacher}: none of its {len(confidences)} transcripts was kept; lower "
                "train.pseudo_labels.confidence, or choose a better teacher"
            )
        kept = self._timed(kept)
        with producing(folder, stamp) as draft:
            write_directory(draft, kept)
            write_table(draft / "confidence", {k: f"{x:.3f}" for k, x in confidences.items()})
            write_text(draft / "labelled_by", f"model-labelled by {self.settings.teacher}\n")

    def _transcriber(self) -> Read:
        if not is_whisper(self.teacher):
            return partial(self._recognizer(self.teacher).recognize, view=self._view(self.teacher))
        from avsr.recognizers.whisper import WhisperRecognizer
        from avsr.text.normalise import normalise_words

        language = self.settings.language or ""
        whisper = WhisperRecognizer(self.teacher, self._device, language, self.grammar)
        # Variant spellings are joined only if the corpus's own were.
        rules = language if language == "en" else Manifest.read(self.layout.data).language

        def read(examples: Sequence[Example]) -> list[list[Word]]:
            found = whisper.recognize(examples, "a")
            return found if self.grammar else [normalise_words(each, rules) for each in found]

        return read

    def _timed(self, clips: list[Utterance]) -> list[Utterance]:
        """Add word times by forced alignment.

        Whisper's are not used, being too rough for splicing.
        """
        if is_whisper(aligner := self.aligner or self.teacher):
            return clips
        align = partial(self._recognizer(aligner).align, view=self._view(aligner))
        return [
            replace(clip, words=tuple(TimedWord(x.word, x.start, x.end) for x in words))
            for clip, words in self._read(aligner, align, clips, "aligning")
        ]

    def _recognizer(self, model: Path) -> "SavedRecognizer":
        search = SavedConfig.read(model).search
        # The student's batch sizes, since its config is the one that the user can edit.
        changes = {key: getattr(self.student.search, key) for key in BATCH_KEYS}
        changes["grammar"] = search.grammar and self.grammar is not None
        search, plugins = search.model_copy(update=changes), allows_plugins(model, self.student)
        return load_saved(model, search, self._device, plugins, self.grammar)

    def _view(self, model: Path) -> View:
        return teacher_view(model, self.settings.streams if model == self.teacher else None)

    @cached_property
    def _dumps(self) -> dict[Path, Dump]:
        """The archives that each model reads. Models with the same streams share them."""
        dump, dumps = cache(partial(Dump.of, self.layout)), {}
        for model in {self.teacher, self.aligner or self.teacher}:
            if is_whisper(model):
                dumps[model] = dump(self.student.crop, frozenset({"audio"}))
            else:
                config, streams = SavedConfig.read(model), VIEWS[self._view(model)]
                dumps[model] = dump(config.crop, frozenset(config.model.streams_from(streams)))
        return dumps

    def _read(
        self, model: Path, read: Read, clips: Sequence[Utterance], description: str
    ) -> Iterator[tuple[Utterance, list[Word]]]:
        # Whisper pads each clip to 30 s, so its batches stay small.
        large = self._device.type != "cpu" and not is_whisper(model)
        store, most = self._dumps[model].store, self.student.search.max_batch_frames(large)
        with progress(description, len(clips)) as advance:
            for found in read_stored(read, clips, store, most):
                yield found
                advance(1)


def check_labelling(settings: PseudoLabelConfig, source: Path) -> None:
    """Check the settings early, before any teacher is trained."""
    if not source.exists():
        raise UserError(f"{source}: no clips to label; give stage 0 --unlabelled or --labelled")
    # Whisper would otherwise guess, and write each clip's numbers and script accordingly.
    if is_whisper(settings.teacher) and not settings.language:
        raise UserError(f"{settings.teacher}: set train.pseudo_labels.language, such as en")
