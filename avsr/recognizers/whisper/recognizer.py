"""Sound to timed words, with a published Whisper model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from torch import Tensor
from transformers import WhisperForConditionalGeneration

from avsr.clock import FPS
from avsr.console import log
from avsr.data.example import Example, framed
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError
from avsr.models.device import uses_bfloat16
from avsr.models.frontends.pretrained import STEPS, WINDOW
from avsr.models.frontends.whisper import LEVEL, LogMel, encoder_states
from avsr.models.hub import load_hub_model
from avsr.recognizers.whisper.timestamps import TimestampedWriter
from avsr.recognizers.whisper.timing import LAGS, alignment_heads, word_steps
from avsr.recognizers.whisper.vocabulary import Vocabulary
from avsr.recognizers.whisper.writing import Copyist, FreeWriter, GrammarWriter, Slot, spell_grammar
from avsr.search.config import Precision
from avsr.search.word_times import Word
from avsr.text.grammar import Grammar

_BATCH = 8
_PAUSE = 5  # frames over which the quietest place for a cut is found
_SILENT = 2e-5  # a deviation of less than one step of 16-bit sound
_NO_SPEECH = 0.6  # the least probability of it for which words are dropped
_TOKENS_A_FRAME = 1.5  # more than any script needs
_SURE_LANGUAGE = 0.9  # the probability at which a recording is believed to change language
_LIKELY_LANGUAGE, _POSSIBLY_ENGLISH = 0.5, 0.05  # probabilities
# Timestamps are decoded in a piece of over so many frames, with so many of detected speech.
_LONG, _LONG_SPEECH = 10 * FPS, 2 * FPS
_MOST_SHOWN = 160  # tokens, of the 448 that the decoder has room for


class _Piece(NamedTuple):
    clip: int
    start: int  # frames
    sound: np.ndarray  # (T, 640), at most 30 s
    speech: np.ndarray | None  # (T,) from 0 to 1, as `word_steps` takes it


class _Heard(NamedTuple):
    writer: FreeWriter | GrammarWriter
    attention: np.ndarray  # (tokens, heads, steps)
    no_speech: float  # the model's probability that there is none


class Reading(NamedTuple):
    """What Whisper wrote for some sound, whether or not that is speech."""

    words: list[Word]
    no_speech: float  # the model's probability that there is none
    unfinished: bool = False  # it was stopped in a loop, or at the limit of tokens


class WhisperRecognizer:
    """Words come as Whisper writes them, with capitals and punctuation, or as `grammar` does.

    `language` is a code such as `en`. Without one, a tuned model keeps to its own, and any other
    detects it in each 30 seconds of sound. But a grammar is taken to be English: detection fails
    on one short sentence, unpadded.
    """

    def __init__(
        self,
        name_or_folder: str | Path,
        device: torch.device,
        language: str | None = None,
        grammar: Grammar | None = None,
        precision: Precision = "fp32",
    ) -> None:
        name = str(name_or_folder)
        self.dtype = torch.bfloat16 if uses_bfloat16(precision, device) else torch.float32
        self.model = load_hub_model(WhisperForConditionalGeneration, name).to(device, self.dtype)
        self._vocabulary = Vocabulary(name, self.model.generation_config)
        self.device, self.language = device, self._vocabulary.language(language)
        self._slots = self._spelt(grammar) if grammar else None
        self._shown: list[int] = []
        self._script: list[int] | None = None
        config = self.model.config
        self._log_mel = LogMel(config.num_mel_bins).to(device)
        self._lag = LAGS.get(config.d_model, 0) if self._vocabulary.languages else 0
        self._timing_heads = alignment_heads(
            getattr(self.model.generation_config, "alignment_heads", None),
            config.decoder_layers,
            config.decoder_attention_heads,
        )

    def held_to(self, grammar: Grammar) -> Self:
        """A recognizer that shares this one's model, and writes only sentences of `grammar`."""
        held = copy(self)
        held._slots = self._spelt(grammar)
        return held

    def primed(self, sentences: list[str], language: str) -> Self:
        """One that is shown the first `sentences`, as if they had been said just before."""
        primed = copy(self)
        primed.language = self._vocabulary.language(language)
        primed._shown = self._vocabulary.earlier(sentences, _MOST_SHOWN)
        return primed

    def align(self, example: Example, text: str) -> list[Word]:
        """The words of `text`, timed in at most 30 s of sound; none if they do not fit."""
        copying = copy(self)
        copying._script = self._vocabulary.encode(f" {text}")
        return copying.recognize([example], "a")[0]

    def recognize(
        self, examples: Sequence[Example], view: View, languages: Counter[str] | None = None
    ) -> list[list[Word]]:
        """No words for a clip without speech, nor for a view without sound.

        Words are placed within an example's (T,) `speech`, if it has that array. For parts of one
        recording, `languages` counts the frames heard of each, and settles doubtful cases.
        """
        results: list[list[Word]] = [[] for _ in examples]
        for piece, reading in self._read(examples if "audio" in VIEWS[view] else [], languages):
            confidence = fmean(each.confidence for each in reading.words) if reading.words else 0
            # Speech is sometimes taken for none, so sure words overrule that.
            if reading.no_speech > max(_NO_SPEECH, confidence):
                continue
            if reading.words and reading.unfinished:
                log.warning(
                    "%s%s: Whisper did not finish; words may be missing",
                    examples[piece.clip].id,
                    f", from {piece.start / FPS:g} s" if piece.start else "",
                )
            results[piece.clip] += reading.words
        return results

    def read_windows(self, examples: Sequence[Example], languages: Counter[str]) -> list[Reading]:
        """As `recognize`, but the caller decides which words to keep."""
        readings = [Reading([], 1.0) for _ in examples]
        for piece, new in self._read(examples, languages):
            old = readings[piece.clip]
            no_speech, unfinished = (
                min(old.no_speech, new.no_speech),
                old.unfinished or new.unfinished,
            )
            readings[piece.clip] = Reading(old.words + new.words, no_speech, unfinished)
        return readings

    @torch.no_grad()
    def detect_language(self, examples: Sequence[Example]) -> str:
        """The code of the language that is heard for longest, unless the model's is fixed."""
        known = self._vocabulary.languages
        if self.language or not known:
            return self.language or "en"
        frames = np.zeros(len(known))
        start = torch.tensor([[self._vocabulary.start]], device=self.device)
        for piece in self._pieces(examples):
            encoded = self._encode([piece], WINDOW)
            state = self.model.get_decoder()(start, encoder_hidden_states=encoded).last_hidden_state
            logits = self.model.proj_out(state[0, -1]).float().cpu().numpy()
            frames += softmax(logits[list(known.values())]) * len(piece.sound)
        return list(known)[frames.argmax()] if frames.any() else "en"

    def _read(
        self, examples: Sequence[Example], languages: Counter[str] | None
    ) -> list[tuple[_Piece, Reading]]:
        """Each piece with its reading, in order of time. Pieces of one kind share batches."""

        def kind(piece: _Piece) -> tuple[int, bool]:
            return self._padded(piece), self._needs_timestamps(piece)

        read = []
        for (frames, timestamps), alike in groupby(sorted(self._pieces(examples), key=kind), kind):
            group = list(alike)
            for batch in (group[at : at + _BATCH] for at in range(0, len(group), _BATCH)):
                heard = self._write(self._encode(batch, frames), batch, languages, timestamps)
                for piece, each in zip(batch, heard, strict=True):
                    words = _timed(each, piece, self._lag)
                    read.append((piece, Reading(words, each.no_speech, each.writer.ran_on)))
        return sorted(read, key=lambda each: each[0].start)

    def _spelt(self, grammar: Grammar) -> list[Slot]:
        return spell_grammar(grammar, self._vocabulary.encode, self._vocabulary.end)

    def _pieces(self, examples: Sequence[Example]) -> Iterator[_Piece]:
        for clip, example in enumerate(examples):
            if "audio" not in example.arrays:
                continue
            if self._slots and len(example) > WINDOW:
                raise UserError(
                    f"{example.id}: too long for one sentence of a grammar; cut it to "
                    f"{WINDOW // FPS} s or less, or give Whisper no grammar"
                )
            speech = example.arrays.get("speech")
            for start, sound in cut_at_pauses(example.arrays["audio"]):
                if sound.std() > _SILENT:
                    own = None if speech is None else speech[start : start + len(sound)]
                    yield _Piece(clip, start, sound, own)

    def _padded(self, piece: _Piece) -> int:
        """Frames that the encoder hears. Given under 30 s, a free decoder repeats itself."""
        return -(-len(piece.sound) // FPS) * FPS if self._slots else WINDOW

    def _needs_timestamps(self, piece: _Piece) -> bool:
        has_them = self.model.config.vocab_size > self._vocabulary.first_timestamp
        is_free = not self._slots and self._script is None
        spoken = 0 if piece.speech is None else int(np.sum(piece.speech == 1))
        return has_them and is_free and len(piece.sound) > _LONG and spoken >= _LONG_SPEECH

    @torch.no_grad()
    def _encode(self, pieces: list[_Piece], frames: int) -> Tensor:
        sounds = [(x.sound - x.sound.mean()).ravel() * (LEVEL / x.sound.std()) for x in pieces]
        samples = torch.from_numpy(np.stack([framed(each, frames) for each in sounds]))
        log_mel = self._log_mel(samples.flatten(1).to(self.device))
        mask = torch.ones(len(pieces), frames, dtype=torch.bool, device=self.device)
        encoder = self.model.get_encoder()
        self.model.set_attn_implementation("sdpa")
        *_, x = encoder_states(encoder, log_mel.to(self.dtype), mask)
        return encoder.layer_norm(x)

    @torch.no_grad()
    def _write(
        self, encoded: Tensor, pieces: list[_Piece], so_far: Counter[str] | None, timestamps: bool
    ) -> list[_Heard]:
        self.model.set_attn_implementation("eager")  # the only one that gives its weights
        vocabulary, cache = self._vocabulary, None
        decoder = partial(self.model.get_decoder(), encoder_hidden_states=encoded, use_cache=True)
        if self._shown:  # apart, since their attention weights would be large
            cache = decoder(torch.tensor([self._shown] * len(pieces), device=self.device)).cache

        def step(tokens: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
            nonlocal cache
            ids = torch.tensor(tokens, device=self.device)
            output = decoder(ids, cache=cache, output_attentions=True)
            cache, logits = output.cache, self.model.proj_out(output.last_hidden_state[:, -1])
            looks = [output.cross_attentions[at][:, head, -1] for at, head in self._timing_heads]
            return logits.float().cpu().numpy(), torch.stack(looks, 1).float().cpu().numpy()

        logits, looks = step([[vocabulary.start]] * len(pieces))
        no_speech = softmax(logits, 1)[:, vocabulary.no_speech].tolist()
        languages = [self._language(*each, so_far) for each in zip(logits, pieces, strict=True)]
        tokens = [vocabulary.task(language, timestamps) for language in languages]
        writers = [self._writer(*each) for each in zip(pieces, languages, strict=True)]
        settings, room = self.model.generation_config, self._room(tokens[0])
        choosers = [
            TimestampedWriter(x, settings, room) if timestamps and isinstance(x, FreeWriter) else x
            for x in writers
        ]
        special = slice(vocabulary.end + 1, vocabulary.first_timestamp if timestamps else None)
        attention: list[list[np.ndarray]] = [[] for _ in pieces]
        barred = vocabulary.never + vocabulary.never_first
        while live := [row for row, x in enumerate(writers) if not x.done]:
            if tokens[0]:  # an English model that writes timestamps has no task tokens
                logits, looks = step(tokens)
            if not self._slots:
                logits[:, special] = logits[:, barred] = -np.inf
            tokens, barred = [[vocabulary.end] for _ in pieces], vocabulary.never
            for row in live:
                tokens[row] = [token := choosers[row].choose(logits[row])]
                if token <= vocabulary.end:
                    attention[row].append(looks[row, :, : STEPS * len(pieces[row].sound)])
        return list(map(_Heard, writers, map(np.array, attention), no_speech))

    def _language(self, logits: np.ndarray, piece: _Piece, so_far: Counter[str] | None) -> str:
        known = self._vocabulary.languages
        if self.language or self._slots or not known:
            return self.language or "en"
        chances = softmax(logits[list(known.values())])
        best = list(known)[chances.argmax()]
        # Noise spreads the probability of English, most of the training data, over many languages.
        english = dict(zip(known, chances, strict=True)).get("en", 0)
        if chances.max() < _LIKELY_LANGUAGE and english >= _POSSIBLY_ENGLISH:
            best = "en"
        if so_far is None:
            return best
        # Only detected speech counts: Whisper names a language for wind and music too.
        spoken = len(piece.sound) if piece.speech is None else np.sum(piece.speech == 1)
        if frames := int(chances.max() * spoken):
            so_far[best] += frames
        if chances.max() > _SURE_LANGUAGE or not so_far:
            return best
        return so_far.most_common(1)[0][0]

    def _room(self, task: list[int]) -> int:
        """How many tokens the decoder can write after its prompt."""
        return self.model.config.max_target_positions - len(self._shown) - 1 - len(task)

    def _writer(self, piece: _Piece, language: str) -> FreeWriter | GrammarWriter:
        if self._slots:
            return GrammarWriter(self._slots)
        vocabulary = self._vocabulary
        room = self._room(vocabulary.task(language))
        limit = min(room, int(_TOKENS_A_FRAME * len(piece.sound)) + 1)
        if self._script is not None:
            return Copyist(vocabulary.decode, language, vocabulary.end, limit, self._script)
        return FreeWriter(vocabulary.decode, language, vocabulary.end, limit)


def cut_at_pauses(sound: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Pieces of at most 30 s and their first frames, cut where the last 10 s are quietest."""
    power, start = uniform_filter1d(np.square(sound).mean(1), _PAUSE), 0
    while len(sound) - start > WINDOW:
        earliest = start + WINDOW * 2 // 3
        end = earliest + int(power[earliest : start + WINDOW].argmin())
        yield start, sound[start:end]
        start = end
    yield start, sound[start:]


def _timed(heard: _Heard, piece: _Piece, lag: int) -> list[Word]:
    words, attention = heard.writer.words(), heard.attention
    if not words or words[-1].end > attention.shape[2]:  # the clip is too short to hold them
        return []
    spans = word_steps(words, attention, lag, piece.speech)
    seconds = [[round((piece.start + step / STEPS) / FPS, 2) for step in span] for span in spans]
    return [
        Word(each.word, start, end, round(each.confidence, 4))
        for each, (start, end) in zip(words, seconds, strict=True)
    ]
