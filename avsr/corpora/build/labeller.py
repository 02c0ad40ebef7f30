"""The costly part of building a corpus: watching and hearing each video, once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from avsr.console import log, progress
from avsr.corpora.build.examples import example_sentences
from avsr.corpora.build.rereading import (
    Read,
    Readings,
    add_readings,
    read_readings,
    reread,
    turns_of,
)
from avsr.corpora.build.sentences import sentences
from avsr.corpora.build.settings import Labelling
from avsr.corpora.build.subtitle_times import time_subtitles
from avsr.corpora.build.survey import Passage, is_surveyed, passage_of, survey
from avsr.corpora.build.videos import WORK, Video
from avsr.corpora.custom.cues import Cue, read_cues
from avsr.data.example import Example
from avsr.errors import SetupError, UserError
from avsr.io.stages import file_state, fingerprint
from avsr.media.container import MAX_SECONDS
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.text.grammar import Grammar
from avsr.transcribe.readers.base import shifted
from avsr.transcribe.readers.whisper import WhisperReader
from avsr.transcribe.transcriber import Transcriber
from avsr.transcribe.turns import Excerpt

if TYPE_CHECKING:
    from avsr.recognizers.whisper import WhisperRecognizer

_FEWEST_EXAMPLES = 20  # sentences; with fewer, Whisper would be shown what it is to read


@dataclass(frozen=True)
class Heard:
    video: Video
    folder: Path  # of its journals; the name changes with the video, model and language
    labelled_by: str  # empty for subtitles
    guide: str = ""  # the fingerprint of the subtitles or the grammar, if one gives the words
    doubtful: tuple[tuple[float, float], ...] = ()  # the seconds of cues that may be incomplete

    @property
    def first(self) -> Path:
        return self.folder / "survey.jsonl"

    @property
    def second(self) -> Path:
        return self.folder / f"reading{self.guide}.jsonl"


class _Listener(WhisperReader):
    """Reads one video at a time, so that its language can be asked for meanwhile."""

    def for_recording(self) -> Self:
        self.languages = Counter()
        return self

    @property
    def heard_language(self) -> str:
        """The one that was given or, so far in this video, heard most."""
        commonest = max(self.languages, key=self.languages.__getitem__, default="en")
        return self.recognizer.language or commonest


class Labeller:
    """No model is loaded until a video needs it."""

    def __init__(self, labelling: Labelling, out: Path) -> None:
        self._labelling, self._out = labelling, out
        self._grammar = Grammar.read(labelling.grammar) if labelling.grammar else None
        self._transcriber = Transcriber(labelling.model, language=labelling.language)
        self._model = self._transcriber.name
        if not isinstance(self._transcriber.reader, WhisperReader):
            raise UserError(f"--model {self._model}: is no Whisper; try openai/whisper-small")
        self._transcriber.reader = self._listener = _Listener(self._model, labelling.language, {})

    def hear(self, video: Video) -> Heard:
        """Twice: freely, and then guided by subtitles, a grammar or the first reading.

        A `SetupError` would be the same for every video.
        """
        for warning in video.open().warnings:  # such as which of several audio tracks is read
            log.warning("%s", warning)
        cues = self._cues(video)
        doubtful = tuple((each.start, each.end) for each in cues if each.doubt)
        cues = [each for each in cues if each.text.strip()]
        # Without the path, so that videos can be moved.
        state = video.path.name, file_state(video.path), self._model, self._labelling.language
        key = fingerprint(state, video.audio_track) if video.audio_track else fingerprint(state)
        folder = self._out / WORK / f"{video.label}_{key}"
        guide = [(each.start, each.end, each.text) for each in cues] or self._grammar
        labelled_by = "" if cues else self._model
        heard = Heard(video, folder, labelled_by, fingerprint(guide) if guide else "", doubtful)
        if not is_surveyed(heard.first):
            self._survey(heard)
        done = read_readings(heard.second)
        turns = turns_of(heard.first)
        if not cues:
            self._reread(heard, turns, done)
        elif turns and not done:
            self._time(heard, turns, cues)
        return heard

    def _cues(self, video: Video) -> list[Cue]:
        if not (self._labelling.subtitles and (path := video.subtitles(self._labelling.language))):
            return []
        cues = read_cues(path)
        if not any(each.text.strip() for each in cues):
            raise UserError(f"{path}: holds no words; remove it, or add --no-subtitles")
        return [each for each in cues if each.start < MAX_SECONDS]

    def _survey(self, heard: Heard) -> None:
        source = heard.video.open()
        logged = len(source.warnings)
        with closing(source.sound()) as blocks:
            if not any(block.any() for block in blocks):
                raise UserError(f"{source.name}: has no sound to take words from; leave it out")
        with progress(f"Watching {heard.video.name}", source.seconds) as advance:
            survey(source, heard.first, self._watch, advance)
        for warning in source.warnings[logged:]:  # damage, which shows only in decoding
            log.warning("%s", warning)

    def _watch(self, rest: Source, first: int) -> Iterator[Passage]:
        self._whisper()
        with closing(self._transcriber.stretches(rest)) as stretches:
            for stretch in stretches:
                yield passage_of(stretch, first, self._listener.heard_language)

    def _time(self, heard: Heard, turns: list[Passage], cues: list[Cue]) -> None:
        source, whisper = (
            heard.video.open(),
            self._whisper().primed([], turns[-1].language),
        )
        with progress(f"Timing the subtitles of {heard.video.name}", len(cues)) as advance:
            add_readings(heard.second, time_subtitles(source, cues, turns, whisper.align, advance))

    def _reread(self, heard: Heard, turns: list[Passage], done: Readings) -> None:
        seen = [x for x in turns if x.words and x.turn and x.turn.person is not None]
        said = [each for turn in seen for each in sentences(turn.words)]
        waiting = [each for each in seen if each.start not in done]
        if not waiting or (len(said) < _FEWEST_EXAMPLES and not self._grammar):
            return
        read = self._held(self._grammar) if self._grammar else self._shown(said, turns[-1].language)
        with progress(f"Hearing {heard.video.name} again", len(waiting)) as advance:
            reread(heard.video.open(), waiting, read, heard.second, advance)

    def _shown(self, said: list[list[Word]], language: str) -> Read:
        reader = copy(self._listener)
        reader.recognizer = self._whisper().primed(example_sentences(said, language), language)
        return lambda excerpts: [
            [word for phrase in phrases for word in phrase.words]
            for phrases in reader.read(excerpts, "a")
        ]

    def _held(self, grammar: Grammar) -> Read:
        whisper = self._whisper().held_to(grammar)

        def read(excerpts: Sequence[Excerpt]) -> list[list[Word]]:
            examples = [Example(self._model, x.arrays | {"speech": x.speech}) for x in excerpts]
            heard = whisper.recognize(examples, "a")
            return [shifted(words, x.start) for x, words in zip(excerpts, heard, strict=True)]

        return read

    def _whisper(self) -> "WhisperRecognizer":
        """A model that cannot be loaded is no fault of the video that needed it."""
        try:
            return self._listener.recognizer
        except UserError as error:
            raise SetupError(str(error)) from None
