"""The costly part of building a corpus: watching and hearing each video, once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.console import log, progress
from avsr.corpora.custom.cues import Cue, read_cues
from avsr.data.example import Example
from avsr.errors import SetupError, UserError
from avsr.media.source import FileSource, Source
from avsr.search.word_times import Word
from avsr.stages import file_state, fingerprint
from avsr.text.grammar import Grammar
from avsr.transcribe.readers.base import shifted
from avsr.transcribe.readers.whisper import WhisperReader
from avsr.transcribe.transcriber import Transcriber
from avsr.transcribe.turns import Excerpt
from avsr.workflows.harvest.examples import example_sentences
from avsr.workflows.harvest.listening import KnownWords, Listener
from avsr.workflows.harvest.rereading import Read, read_readings, reread, seen_turns
from avsr.workflows.harvest.sentences import sentences
from avsr.workflows.harvest.settings import Labelling
from avsr.workflows.harvest.subtitle_times import sample, timed_words
from avsr.workflows.harvest.survey import Passage, is_surveyed, passage_of, survey
from avsr.workflows.harvest.videos import WORK, Video

if TYPE_CHECKING:
    from avsr.recognizers.whisper import WhisperRecognizer
    from avsr.recognizers.whisper_alignment import WhisperAligner

_FEWEST_EXAMPLES = 20  # sentences; with fewer, Whisper would be shown what it is to read


@dataclass(frozen=True)
class Heard:
    video: Video
    folder: Path  # of its journals; the name changes with the video and with its labelling
    labelled_by: str  # empty for subtitles
    grammar: Grammar | None

    @property
    def first(self) -> Path:
        return self.folder / "survey.jsonl"

    @property
    def second(self) -> Path:
        return self.folder / f"reading_{fingerprint(str(self.grammar))}.jsonl"


class Labeller:
    """No model is loaded until a video needs it."""

    def __init__(self, labelling: Labelling, out: Path) -> None:
        self._labelling, self._out = labelling, out
        self._grammar = labelling.grammar and Grammar.read(labelling.grammar)
        self._transcriber = Transcriber(labelling.model, language=labelling.language)
        self._model = self._transcriber.name
        if not isinstance(self._transcriber.reader, WhisperReader):
            raise UserError(f"--model {self._model}: is no Whisper; try openai/whisper-small")
        self._listener = Listener(self._model, labelling.language, {})

    def hear(self, video: Video) -> Heard:
        """A `SetupError` would be the same for every video."""
        subtitles = video.subtitles() if self._labelling.subtitles else None
        cues = read_cues(subtitles) if subtitles else []
        if subtitles and not cues:
            raise UserError(f"{subtitles}: holds no words; remove it, or add --no-subtitles")
        said = [(each.start, each.end, each.text) for each in cues]
        settings = self._model, self._labelling.language
        # Without the path, so that videos can be moved.
        stamp = fingerprint(video.path.name, file_state(video.path), settings, said)
        folder = self._out / WORK / f"{video.label}_{stamp}"
        heard = Heard(video, folder, "" if cues else self._model, self._grammar)
        if not is_surveyed(heard.first):
            self._survey(heard, cues)
        if not cues:
            self._reread(heard)
        return heard

    def _survey(self, heard: Heard, cues: list[Cue]) -> None:
        source = FileSource(heard.video.path)
        with closing(source.sound()) as blocks:
            if not any(block.any() for block in blocks):
                raise UserError(f"{source.name}: has no sound to take words from; leave it out")
        reader = self._subtitled(source, cues) if cues else self._whisper
        with progress(f"Watching {heard.video.name}", source.seconds) as advance:
            survey(source, heard.first, partial(self._watch, reader), advance)

    def _watch(self, reader: Listener | KnownWords, rest: Source, first: int) -> Iterator[Passage]:
        self._transcriber.reader = reader
        with closing(self._transcriber.stretches(rest)) as stretches:
            for stretch in stretches:
                yield passage_of(stretch, first, reader.language)

    def _reread(self, heard: Heard) -> None:
        turns, done = seen_turns(heard.first), read_readings(heard.second)
        said = [each for turn in turns for each in sentences(turn.words)]
        waiting = [each for each in turns if each.start not in done]
        if not waiting or (len(said) < _FEWEST_EXAMPLES and not self._grammar):
            return
        language = turns[-1].language
        read = self._held if self._grammar else self._shown(said, language)
        with progress(f"Hearing {heard.video.name} again", len(waiting)) as advance:
            reread(FileSource(heard.video.path), waiting, read, heard.second, advance)

    def _shown(self, said: list[list[Word]], language: str) -> Read:
        listener = self._whisper.primed(example_sentences(said, language), language)
        return lambda excerpts: [
            [word for phrase in phrases for word in phrase.words]
            for phrases in listener.read(excerpts, "a")
        ]

    def _held(self, excerpts: Sequence[Excerpt]) -> list[list[Word]]:
        examples = [Example(self._model, x.arrays | {"speech": x.speech}) for x in excerpts]
        heard = self._grammatical.recognize(examples, "a")
        return [shifted(words, x.start) for x, words in zip(excerpts, heard, strict=True)]

    def _subtitled(self, source: Source, cues: list[Cue]) -> KnownWords:
        language = self._labelling.language or self._whisper.language_of(sample(source, cues))
        log.info("Timing the subtitles of %s", source.name)
        words = timed_words(source, cues, _aligner(self._model, language).align)
        return KnownWords(self._model, words, language)

    @cached_property
    def _whisper(self) -> Listener:
        with _loading():
            self._listener.prepare()
        return self._listener

    @cached_property
    def _grammatical(self) -> WhisperRecognizer:
        from avsr.models.device import choose_device
        from avsr.recognizers.whisper import WhisperRecognizer

        language = self._labelling.language
        with _loading():
            return WhisperRecognizer(self._model, choose_device(), language, self._grammar)


@lru_cache(1)
def _aligner(model: str, language: str) -> WhisperAligner:
    from avsr.models.device import choose_device
    from avsr.recognizers.whisper_alignment import WhisperAligner

    with _loading():
        return WhisperAligner(model, choose_device(), language)


@contextmanager
def _loading() -> Iterator[None]:
    """A model that cannot be loaded is no fault of the video that needed it."""
    try:
        yield
    except UserError as error:
        raise SetupError(str(error)) from None
