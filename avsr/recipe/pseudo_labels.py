"""Pseudo-labelling: transcribing unlabelled clips with a teacher model, as Auto-AVSR does.

`Labeller` works on clips in memory or in archives. A recipe calls `label_directory`, which writes a
data directory of the confident clips. Its file `labelled_by` names the teacher, and
`confidence` has the lowest word confidence of every transcribed clip.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log, progress
from avsr.data.directory import Utterance, write_directory
from avsr.data.example import Example, ExampleStore
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table, write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.io.cache import Cached, cached
from avsr.parallel import run_on_gpus
from avsr.recipe.dump import Dump
from avsr.recipe.inference import Recognize, recognize_clips, with_timings
from avsr.recipe.layout import Layout
from avsr.recipe.pretrained import allows_plugins, recognition_identity, teacher_view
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
class Labeller:
    """Transcribes and aligns clips. `student` is the config of the model that will learn them."""

    student: ExperimentConfig
    teacher: Path  # a saved model, or Whisper's folder or name
    grammar: Grammar | None
    gpus: int | None
    corpus_language: str = ""  # the language whose rules normalised the corpus's transcripts

    @property
    def settings(self) -> PseudoLabelConfig:
        assert self.student.train.pseudo_labels
        return self.student.train.pseudo_labels

    @property
    def _device(self) -> "torch.device":
        from avsr.models.device import choose_device

        return choose_device(self.gpus)

    def inputs(self, model: Path) -> tuple[CropSpec, frozenset[str]]:
        """The mouth crop settings and the input streams that the teacher or an aligner needs."""
        if is_whisper(model):
            return self.student.crop, frozenset({"audio"})
        config = SavedConfig.read(model)
        return config.crop, frozenset(config.model.streams_from(VIEWS[self._view(model)]))

    def label(
        self, clips: Sequence[Utterance], store: ExampleStore, case: Callable[[str], str] = str
    ) -> tuple[list[Utterance], dict[str, float]]:
        """The confident clips with their text, and each transcribed clip's confidence, by id.

        `case` changes the text to the case that the student's tokens have.
        """
        kept, confidences = [], {}
        for clip, words in self._run(self.teacher, self._transcriber(), clips, store, "labelling"):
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
        return kept, confidences

    def align(self, model: Path, clips: list[Utterance], store: ExampleStore) -> list[Utterance]:
        """Add word timings by forced alignment. Whisper adds none, since its own are too rough."""
        if is_whisper(model):
            return clips
        align = partial(self._recognizer(model).align, view=self._view(model))
        return [with_timings(*each) for each in self._run(model, align, clips, store, "aligning")]

    def _transcriber(self) -> Recognize:
        if not is_whisper(self.teacher):
            return partial(self._recognizer(self.teacher).recognize, view=self._view(self.teacher))
        from avsr.recognizers.whisper import WhisperRecognizer
        from avsr.text.normalise import normalise_words

        language = self.settings.language or ""
        whisper = WhisperRecognizer(self.teacher, self._device, language, self.grammar)
        # Normalise variant spellings only if the corpus's transcripts were normalised that way.
        rules = language if language == "en" else self.corpus_language

        def read(examples: Sequence[Example]) -> list[list[Word]]:
            found = whisper.recognize(examples, "a")
            return found if self.grammar else [normalise_words(each, rules) for each in found]

        return read

    def _recognizer(self, model: Path) -> "SavedRecognizer":
        search = SavedConfig.read(model).search
        # The student's batch sizes, since its config is the one that the user can edit.
        changes = {key: getattr(self.student.search, key) for key in BATCH_KEYS}
        changes["grammar"] = search.grammar and self.grammar is not None
        search, plugins = search.model_copy(update=changes), allows_plugins(model, self.student)
        return load_saved(model, search, self._device, plugins, self.grammar)

    def _view(self, model: Path) -> View:
        return teacher_view(model, self.settings.streams if model == self.teacher else None)

    def _run(
        self,
        model: Path,
        recognize: Recognize,
        clips: Sequence[Utterance],
        store: ExampleStore,
        description: str,
    ) -> Iterator[tuple[Utterance, list[Word]]]:
        # Whisper pads each clip to 30 s, so its batches stay small.
        large = self._device.type != "cpu" and not is_whisper(model)
        frames = self.student.search.max_batch_frames(large)
        with progress(description, len(clips)) as advance:
            for found in recognize_clips(recognize, clips, store, frames):
                yield found
                advance(1)


def label_directory(
    labeller: Labeller, aligner: Path | None, layout: Layout, source: Path, folder: Path
) -> Utterances:
    """Label the data directory `source` into `folder`, unless that is up to date.

    Word timings come from forced alignment by the `aligner` model, or else by the teacher.
    """
    clips, models = Utterances.read(source), [labeller.teacher, aligner or labeller.teacher]
    dump_of = cache(partial(Dump.of, layout))  # models with the same streams share one
    dumps = [dump_of(*labeller.inputs(model)) for model in models]
    # Whisper writes lower case and Auto-AVSR capitals, and the student's tokens know only one.
    case = case_of(read_table(source.with_name("train") / "text").values())
    inputs = (
        clips.digest,
        [recognition_identity(model) for model in models],
        [dump.fingerprints for dump in dumps],
        (labeller.settings, labeller.grammar, labeller.corpus_language, case is str.upper),
    )
    if not (result := cached(folder, version=1, inputs=inputs)).is_current:
        work = partial(_write_labels, labeller, models[1], dumps, source, case, result)
        run_on_gpus(work, labeller.gpus)
    kept = Utterances.read(folder)
    log.info("pseudo-labels for %d of %d clips: %s", len(kept), len(clips), folder)
    return kept


def _write_labels(
    labeller: Labeller,
    aligner: Path,
    dumps: list[Dump],  # the teacher's and the aligner's
    source: Path,
    case: Callable[[str], str],
    result: Cached,
) -> None:
    kept, confidences = labeller.label(Utterances.read(source), dumps[0].store, case)
    kept = labeller.align(aligner, kept, dumps[1].store)
    with result.writing() as draft:
        write_directory(draft, kept)
        write_table(draft / "confidence", {key: f"{x:.3f}" for key, x in confidences.items()})
        write_text(draft / "labelled_by", f"model-labelled by {labeller.settings.teacher}\n")


def check_labelling(settings: PseudoLabelConfig, source: Path) -> None:
    """Check the settings early, before any teacher is trained."""
    if not source.exists():
        raise UserError(f"{source}: no clips to label; give stage 0 --unlabelled or --labelled")
    # Whisper would otherwise guess, and write each clip's numbers and script accordingly.
    if is_whisper(settings.teacher) and not settings.language:
        raise UserError(f"{settings.teacher}: set train.pseudo_labels.language, such as en")
