"""Transcripts by a model for the clips that have none, as in Auto-AVSR.

The result is a data directory of the clips that were kept, with `labelled_by`, and with
`confidence` for every clip that the model read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log, progress
from avsr.data.directory import TimedWord, Utterance, read_directory, write_directory
from avsr.data.example import Example
from avsr.data.manifest import Manifest
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.files import write_text
from avsr.parallel import run_on_gpus
from avsr.recognizers.config import SavedConfig
from avsr.search.config import BATCH_KEYS
from avsr.stages import fingerprint, producing, stamp_of
from avsr.text.grammar import Grammar
from avsr.train.config import ExperimentConfig, PseudoLabelConfig
from avsr.workflows.dump import Dump
from avsr.workflows.layout import Layout
from avsr.workflows.lenders import is_whisper, load_named, reading_identity, teaching_view

if TYPE_CHECKING:
    from avsr.recognizers.recognizer import Recognizer
    from avsr.search.word_times import Word

Reader = Callable[[Sequence[Example]], list[list["Word"]]]


class NoLabelsError(UserError):
    """The teacher was sure of no clip."""


@dataclass(frozen=True)
class PseudoLabelling:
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

    def run(self, source: Path, folder: Path) -> list[Utterance]:
        clips, models = read_directory(source), filter(None, [self.teacher, self.aligner])
        inputs = [(reading_identity(model), self._dumps[model].stamps) for model in models]
        # Whisper writes lower case and Auto-AVSR capitals, and the student's tokens know only one.
        texts = " ".join(read_table(source.with_name("train") / "text").values())
        case = str.upper if texts.isupper() else str.lower if texts.islower() else str
        capitals = ["capitals"] if case is str.upper else []
        stamp = fingerprint(clips, inputs, self.settings, self.grammar, *capitals)
        if stamp_of(folder) != stamp:
            run_on_gpus(partial(self._label, source, case, folder, stamp), self.gpus)
        kept = read_directory(folder)
        log.info("pseudo-labels for %d of %d clips: %s", len(kept), len(clips), folder)
        return kept

    def _label(self, source: Path, case: Callable[[str], str], folder: Path, stamp: str) -> None:
        clips = read_directory(source)
        found = self._read(self.teacher, self._transcriber(), clips, "labelling")
        confidences = {key: min(x.confidence for x in found[key]) for key in found}
        sure = (x for x in clips if confidences.get(x.id, -1) >= self.settings.confidence)
        labelled = (replace(x, text=case(" ".join(y.word for y in found[x.id]))) for x in sure)
        kept = [x for x in labelled if not self.grammar or self.grammar.accepts(x.text)]
        if not kept:
            raise NoLabelsError(
                f"{self.teacher}: none of its {len(found)} transcripts was kept; lower "
                "train.pseudo_labels.confidence, or choose a better teacher"
            )
        kept = self._timed(kept)
        with producing(folder, stamp) as draft:
            write_directory(draft, kept)
            write_table(draft / "confidence", {k: f"{x:.3f}" for k, x in confidences.items()})
            write_text(draft / "labelled_by", f"model-labelled by {self.settings.teacher}\n")

    def _transcriber(self) -> Reader:
        if not is_whisper(self.teacher):
            return partial(self._recognizer(self.teacher).recognize, view=self._view(self.teacher))
        from avsr.models.device import choose_device
        from avsr.recognizers.whisper import WhisperRecognizer
        from avsr.text.normalise import normalise_words

        language = self.settings.language or ""
        whisper = WhisperRecognizer(self.teacher, choose_device(self.gpus), language, self.grammar)
        # Variant spellings are joined only if the corpus's own were.
        rules = language if language == "en" else Manifest.read(self.layout.data).language

        def read(examples: Sequence[Example]) -> list[list["Word"]]:
            found = whisper.recognize(examples, "a")
            return found if self.grammar else [normalise_words(each, rules) for each in found]

        return read

    def _timed(self, clips: list[Utterance]) -> list[Utterance]:
        """Whisper's own word times are too rough to splice at."""
        if is_whisper(aligner := self.aligner or self.teacher):
            return clips
        align = partial(self._recognizer(aligner).align, view=self._view(aligner))
        found = self._read(aligner, align, clips, "aligning")
        return [
            replace(x, words=tuple(TimedWord(y.word, y.start, y.end) for y in found.get(x.id, ())))
            for x in clips
        ]

    def _recognizer(self, model: Path) -> "Recognizer":
        from avsr.models.device import choose_device
        from avsr.recognizers.recognizer import Recognizer

        saved = replace(load_named(model, self.student), grammar=self.grammar)
        # The student's batch sizes, since its config is the one that the user can edit.
        sizes = {key: getattr(self.student.search, key) for key in BATCH_KEYS}
        search = saved.config.search.model_copy(update=sizes)
        return Recognizer(saved, search, choose_device(self.gpus))

    def _view(self, model: Path) -> View:
        return teaching_view(model, self.settings.streams if model == self.teacher else None)

    @cached_property
    def _dumps(self) -> dict[Path, Dump]:
        return {model: self._dump(model) for model in {self.teacher, self.aligner or self.teacher}}

    def _dump(self, model: Path) -> Dump:
        if is_whisper(model):
            return Dump.of(self.layout, self.student.crop, {"audio"})
        config = SavedConfig.read(model)
        return Dump.of(
            self.layout, config.crop, config.model.streams_from(VIEWS[self._view(model)])
        )

    def _read(
        self, model: Path, read: Reader, clips: list[Utterance], description: str
    ) -> dict[str, list["Word"]]:
        """The words of each clip in which any were found."""
        from avsr.models.device import choose_device
        from avsr.workflows.hypotheses import batches_by_length

        # Whisper pads each clip to 30 s, so its batches stay small.
        large = choose_device(self.gpus).type != "cpu" and not is_whisper(model)
        store, most = self._dumps[model].store, self.student.search.frames_at_once(large)
        readable = [each for each in clips if each.id in store.frames]
        found: dict[str, list[Word]] = {}
        with progress(description, len(readable)) as advance:
            for batch in batches_by_length(readable, lambda each: store.frames[each.id], most):
                sentences = read([store.load(each) for each in batch])
                found |= {x.id: words for x, words in zip(batch, sentences, strict=True) if words}
                advance(len(batch))
        return found


def check_labelling(settings: PseudoLabelConfig, source: Path) -> None:
    """What can be known before any teacher is trained."""
    if not source.exists():
        raise UserError(f"{source}: no clips to label; give stage 0 --unlabelled or --labelled")
    # Whisper would otherwise guess, and write each clip's numbers and script accordingly.
    if is_whisper(Path(settings.teacher)) and not settings.language:
        raise UserError(f"{settings.teacher}: set train.pseudo_labels.language, such as en")
