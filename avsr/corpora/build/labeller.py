"""Transcribing each video in two passes, which is the slow part of building a corpus.

The first pass finds faces, speaker turns and words. The second pass force-aligns the video's
subtitles (each one is a "cue") or decodes the turns again, with a grammar or with a Whisper prompt
taken from the first pass. Both are saved, so that a rerun with other filters repeats neither.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.corpora.build.first_pass import (
    ResumedSource,
    TranscribedChunk,
    append_chunk,
    read_chunks,
    transcribed_chunk,
)
from avsr.corpora.build.prompt import choose_prompt
from avsr.corpora.build.second_pass import (
    Decode,
    SecondPass,
    align_subtitles,
    append_second_pass,
    decode_turns,
    read_second_pass,
)
from avsr.corpora.build.settings import Labelling
from avsr.corpora.build.text import sentences
from avsr.corpora.build.videos import WORK, Video
from avsr.corpora.custom.cues import SubtitleCue, read_cues
from avsr.data.example import Example
from avsr.errors import SetupError, UserError
from avsr.files import write_text
from avsr.io.cache import file_state, fingerprint
from avsr.media.container import MAX_SECONDS
from avsr.media.source import Source
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.config import is_whisper
from avsr.recognizers.loading import find_recognizer
from avsr.search.word_times import Word, shifted
from avsr.text.grammar import Grammar
from avsr.transcribe.transcriber import Transcriber

if TYPE_CHECKING:
    from avsr.recognizers.whisper import WhisperRecognizer

_MIN_SENTENCES_FOR_PROMPT = 20  # with fewer, the prompt would hold the text being decoded


@dataclass(frozen=True)
class LabelledVideo:
    """A video, and the files that hold its two passes."""

    video: Video
    folder: Path  # of its saved passes; the name changes with the video, model and language
    labelled_by: str  # the name of the Whisper model; empty if the text is from subtitles
    guide: str = ""  # a hash of the subtitles or the grammar, if the second pass uses either
    doubtful: tuple[tuple[float, float], ...] = ()  # (start, end) seconds of unreliable cues

    @property
    def first_pass(self) -> Path:
        return self.folder / "first_pass.jsonl"

    @property
    def second_pass(self) -> Path:
        return self.folder / f"second_pass{self.guide}.jsonl"


class Labeller:
    """Runs the two passes, and saves them under `out`. Whisper is loaded on first use."""

    def __init__(self, labelling: Labelling, out: Path) -> None:
        self._labelling, self._out = labelling, out
        self._grammar = Grammar.read(labelling.grammar) if labelling.grammar else None
        self._transcriber = Transcriber(find_recognizer(labelling.model, labelling.language))
        self._model = self._transcriber.name
        if not is_whisper(self._model):  # the second pass needs its prompts and forced decoding
            raise UserError(
                f"--model {self._model}: is not a Whisper model; try openai/whisper-small"
            )

    def label(self, video: Video) -> LabelledVideo:
        """Run whatever is missing of a video's two passes.

        A `UserError` concerns this video alone. A `SetupError` would recur for every video.
        """
        for warning in video.open().warnings:  # such as which of several audio tracks is read
            log.warning("%s", warning)
        cues = self._cues(video)
        doubtful = tuple((each.start, each.end) for each in cues if each.doubt)
        cues = [each for each in cues if each.text.strip()]
        # The cache key omits the video's folder, so that videos can be moved.
        state = video.path.name, file_state(video.path), self._model, self._labelling.language
        key = fingerprint(state, video.audio_track)
        folder = self._out / WORK / f"{video.label}_{key}"
        guide = [(each.start, each.end, each.text) for each in cues] or self._grammar
        labelled_by = "" if cues else self._model
        labelled = LabelledVideo(
            video, folder, labelled_by, fingerprint(guide) if guide else "", doubtful
        )
        if not (finished := folder / "first_pass.done").exists():
            self._first_pass(labelled)
            write_text(finished, "")
        done = read_second_pass(labelled.second_pass)
        # The faces are left out to save memory.
        turns = [replace(x, faces=[]) for x in read_chunks(labelled.first_pass) if x.turn]
        if not cues:
            self._second_pass(labelled, turns, done)
        elif turns and not done:
            self._align_subtitles(labelled, turns, cues)
        return labelled

    def _cues(self, video: Video) -> list[SubtitleCue]:
        if not (self._labelling.subtitles and (path := video.subtitles(self._labelling.language))):
            return []
        cues = read_cues(path)
        if not any(each.text.strip() for each in cues):
            raise UserError(f"{path}: holds no words; remove it, or add --no-subtitles")
        return [each for each in cues if each.start < MAX_SECONDS]

    def _first_pass(self, labelled: LabelledVideo) -> None:
        source = labelled.video.open()
        logged = len(source.warnings)
        start = max((each.end for each in read_chunks(labelled.first_pass)), default=0)
        rest = ResumedSource(source, start)  # an interrupted pass goes on after its last chunk
        with closing(rest.sound()) as blocks:
            has_sound = any(block.any() for block in blocks)
        if not (has_sound or start):
            raise UserError(f"{source.name}: has no sound to take words from; leave it out")
        labelled.folder.mkdir(parents=True, exist_ok=True)
        with progress(f"Transcribing {labelled.video.name}", source.seconds) as advance:
            advance(start / FPS)
            for chunk in self._transcribe(rest, start) if has_sound else ():
                append_chunk(labelled.first_pass, chunk)
                advance((chunk.end - chunk.start) / FPS)
        for warning in source.warnings[logged:]:  # file corruption that was found while reading
            log.warning("%s", warning)

    def _transcribe(self, rest: Source, first: int) -> Iterator[TranscribedChunk]:
        fixed_language = self._whisper().language
        with closing(self._transcriber.stretches(rest)) as stretches:
            for stretch in stretches:
                yield transcribed_chunk(stretch, first, fixed_language or stretch.language or "en")

    def _align_subtitles(
        self, labelled: LabelledVideo, turns: list[TranscribedChunk], cues: list[SubtitleCue]
    ) -> None:
        source = labelled.video.open()
        whisper = self._whisper().with_prompt([], turns[-1].language)
        with progress(f"Timing the subtitles of {labelled.video.name}", len(cues)) as advance:
            words = align_subtitles(source, cues, turns, whisper.align, advance)
        append_second_pass(labelled.second_pass, words)

    def _second_pass(
        self, labelled: LabelledVideo, turns: list[TranscribedChunk], done: SecondPass
    ) -> None:
        visible = [x for x in turns if x.words and x.turn and x.turn.person is not None]
        said = [each for turn in visible for each in sentences(turn.words)]
        waiting = [each for each in visible if each.start not in done]
        if not waiting or (len(said) < _MIN_SENTENCES_FOR_PROMPT and not self._grammar):
            return
        decode = (
            self._grammar_decoder(self._grammar)
            if self._grammar
            else self._prompted_decoder(said, turns[-1].language)
        )
        with progress(f"Second pass over {labelled.video.name}", len(waiting)) as advance:
            for words in decode_turns(labelled.video.open(), waiting, decode):
                append_second_pass(labelled.second_pass, words)
                advance(len(words))

    def _prompted_decoder(self, said: list[list[Word]], language: str) -> Decode:
        whisper = self._whisper().with_prompt(choose_prompt(said, language), language)
        return lambda chunks: [
            [word for segment in segments for word in segment.words]
            for segments in whisper.transcribe(chunks, "a", Counter())
        ]

    def _grammar_decoder(self, grammar: Grammar) -> Decode:
        whisper = self._whisper().with_grammar(grammar)

        def decode(chunks: Sequence[Chunk]) -> list[list[Word]]:
            examples = [
                Example(self._model, x.arrays | {"speech": x.voice_probability}) for x in chunks
            ]
            decoded = whisper.recognize(examples, "a")
            return [shifted(words, x.start) for x, words in zip(chunks, decoded, strict=True)]

        return decode

    def _whisper(self) -> "WhisperRecognizer":
        """Load the model. A failure is a `SetupError`, since it is not caused by the video."""
        try:
            return cast("WhisperRecognizer", self._transcriber.prepare())
        except UserError as error:
            raise SetupError(str(error)) from None
