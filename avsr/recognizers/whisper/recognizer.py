"""Recognizes speech with a pretrained Whisper model (Radford et al., 2023), and times each word.

Lengths are in video frames: each is 40 ms, 640 audio samples, or two encoder steps.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from avsr.clock import FPS
from avsr.console import log
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError
from avsr.models.hub import read_pretrained_config
from avsr.recognizers.base import Recognizer, Segment
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.whisper.decoders import (
    ForcedDecoder,
    GrammarDecoder,
    GreedyDecoder,
    Slot,
    TimestampDecoder,
    spell_grammar,
)
from avsr.recognizers.whisper.language import choose_language
from avsr.recognizers.whisper.long_form import DecodingResult, transcribe_chunks
from avsr.recognizers.whisper.network import (
    STEPS_PER_FRAME,
    WINDOW,
    Architecture,
    Decoder,
    load_network,
)
from avsr.recognizers.whisper.pieces import Piece, audible_pieces
from avsr.recognizers.whisper.scoring import SentenceScorer
from avsr.recognizers.whisper.timing import LAGS, alignment_heads, spread_over_speech, word_steps
from avsr.recognizers.whisper.vocabulary import Vocabulary
from avsr.search.config import Precision
from avsr.search.word_times import Word, confidence
from avsr.text.grammar import Grammar

if TYPE_CHECKING:
    import torch

_SHORT_WINDOW = 10 * FPS  # the least that is encoded for free decoding
_NO_SPEECH_THRESHOLD = 0.6  # words are dropped only above this probability of no speech
_MAX_TOKENS_PER_FRAME = 1.5  # the limit on decoding, which is more than any language needs
# Timestamps are decoded in a piece of over 10 s that holds at least 2 s of detected speech.
_TIMESTAMPS_FROM, _TIMESTAMPS_MIN_SPEECH = 10 * FPS, 2 * FPS
_MAX_PROMPT_TOKENS = 160  # of the decoder's 448 positions
_SURE_WITH_PROMPT = 0.4  # below this mean confidence, the prompt may have led decoding astray


class _Decoded(NamedTuple):
    """The state of a piece after decoding, before its words are timed."""

    decoder: GreedyDecoder | GrammarDecoder
    attention: np.ndarray  # (tokens, heads, steps)
    no_speech: float  # the probability of Whisper's no-speech token


class WhisperRecognizer(Recognizer):
    """Transcribes examples by greedy decoding, freely or under a closed grammar.

    Free text has Whisper's capitals and punctuation. A `grammar` lists the words allowed at each
    position, as in GRID; each example is then decoded as exactly one such sentence.

    `language` is a code such as `en`. Without one, a fine-tuned model keeps its own language, and
    any other model detects it in each 30 seconds of sound. With a grammar the default is English,
    because detection fails on one short, unpadded sentence.
    """

    def __init__(
        self,
        name_or_folder: str | Path,
        device: "torch.device | None" = None,
        language: str | None = None,
        grammar: Grammar | None = None,
        precision: Precision = "auto",
    ) -> None:
        self.name = name = str(name_or_folder)
        self.config = config = read_pretrained_config(name, "whisper")
        self._vocabulary = Vocabulary(name)
        self._sentence_scorer = SentenceScorer(self._vocabulary)
        self.language = self._vocabulary.language(language)
        self._slots = self._grammar_slots(grammar) if grammar else None
        self._prompt: list[int] = []
        self._translates = self._pads_briefly = self._may_drop_prompt = False
        self._forced_tokens: list[int] | None = None
        self._lag = LAGS.get(config["d_model"], 0) if self._vocabulary.languages else 0
        heads = alignment_heads(
            self._vocabulary.alignment_heads,
            config["decoder_layers"],
            config["decoder_attention_heads"],
        )
        self._network = load_network(Architecture(name, config, heads), device, precision)

    def with_grammar(self, grammar: Grammar) -> Self:
        """A recognizer that shares this one's model, and decodes only sentences of `grammar`."""
        constrained = copy(self)
        constrained._slots = self._grammar_slots(grammar)
        return constrained

    def with_short_padding(self) -> Self:
        """A recognizer that shares this one's model, and pads sound by a few seconds only.

        It is up to three times as fast on a few words, and less sure of their language.
        """
        brief = copy(self)
        brief._pads_briefly = True
        return brief

    def for_live_captions(self) -> Self:
        return self.with_short_padding()

    def translating(self) -> Self:
        """A recognizer that shares this one's model, and writes English whatever it hears."""
        if not self._vocabulary.can_translate:
            raise UserError(f"--translate: {self.name} cannot translate; try openai/whisper-small")
        translator = copy(self)
        translator._translates = True
        return translator

    def with_prompt(self, sentences: list[str], language: str | None) -> Self:
        """A recognizer that shares this one's model, and is prompted with previous text.

        The prompt holds as many of the `sentences` as fit.
        """
        prompted = copy(self)
        prompted.language = self._vocabulary.language(language)
        prompted._prompt = self._vocabulary.previous_text_prompt(sentences, _MAX_PROMPT_TOKENS)
        return prompted

    def with_user_prompt(self, text: str) -> Self:
        """Like `with_prompt`, for names and jargon that must all fit."""
        if (tokens := len(self._vocabulary.encode(f" {text}"))) >= _MAX_PROMPT_TOKENS:
            raise UserError(
                f"--prompt: has {tokens} tokens, and Whisper takes {_MAX_PROMPT_TOKENS - 1}; "
                "keep only the names and terms that it gets wrong"
            )
        prompted = self.with_prompt([text], self.language)
        prompted._may_drop_prompt = True
        return prompted

    def align(self, example: Example, text: str) -> list[Word]:
        """Force-align `text` to at most 30 s of sound. A text that is too long gives no words."""
        forced = copy(self)
        forced._forced_tokens = self._vocabulary.encode(f" {text}")
        return forced.recognize([example], "a")[0]

    def scorer(self, example: Example, language: str) -> Callable[[Sequence[str]], np.ndarray]:
        """A function that gives the log-probability of each text, for up to 30 s of sound."""
        piece, vocabulary = Piece(0, 0, example.arrays["audio"], None), self._vocabulary
        decoder = self._encode([piece], self.with_short_padding()._padded_frames(piece))
        prompt = [*self._prompt, vocabulary.start, *vocabulary.task(language)]
        return partial(self._sentence_scorer, decoder, prompt)

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """The timed words of each example; none if it has no speech or `view` is "v" (video only).

        If an example has a (T,) array `speech`, its words are placed within that speech.
        """
        results: list[list[Word]] = [[] for _ in examples]
        audible = examples if "audio" in VIEWS[view] else []
        for piece, result in self._decode_pieces(audible, None):
            # Real speech can have a high no-speech probability, so confident words are kept.
            if result.no_speech > max(_NO_SPEECH_THRESHOLD, confidence(result.words)):
                continue
            if result.words and result.unfinished:
                log.warning(
                    "%s%s: Whisper did not finish; words may be missing",
                    examples[piece.clip].id,
                    f", from {piece.start / FPS:g} s" if piece.start else "",
                )
            results[piece.clip] += result.words
        return results

    def transcribe(
        self, chunks: Sequence[Chunk], view: View, languages: Counter[str]
    ) -> list[list[Segment]]:
        """Where the language is uncertain, the commonest of `languages` is used."""
        decode, retry = (
            partial(each.decode, languages=languages) for each in (self, self.with_short_padding())
        )
        return transcribe_chunks(decode, chunks, retry)

    def decode(self, examples: Sequence[Example], languages: Counter[str]) -> list[DecodingResult]:
        """Like `recognize`, but keeps every word, so that the caller can filter hallucinations.

        A user's prompt can lead Whisper to continue it and ignore the sound. A doubtful example is
        therefore also decoded without the prompt, and the more confident result is kept.
        """
        merged = [DecodingResult([], 1.0) for _ in examples]
        for piece, new in self._decode_pieces(examples, languages):
            old = merged[piece.clip]
            no_speech = min(old.no_speech, new.no_speech)
            unfinished = old.unfinished or new.unfinished
            merged[piece.clip] = DecodingResult(old.words + new.words, no_speech, unfinished)
        if self._prompt and self._may_drop_prompt:
            doubtful = [
                at for at, x in enumerate(merged) if confidence(x.words) < _SURE_WITH_PROMPT
            ]
            unprompted = self.with_prompt([], self.language)
            again = unprompted.decode([examples[at] for at in doubtful], languages.copy())
            for at, result in zip(doubtful, again, strict=True):
                merged[at] = max(merged[at], result, key=lambda each: confidence(each.words))
        return merged

    def detect_language(self, examples: Sequence[Example]) -> str:
        """The code of the model's fixed language, or else of the one that is spoken for longest."""
        known = self._vocabulary.languages
        if self.language or not known:
            return self.language or "en"
        frames = np.zeros(len(known))
        for piece in self._pieces(examples):
            logits, _ = self._encode([piece], WINDOW)(np.array([[self._vocabulary.start]]))
            frames += softmax(logits[0, 0, list(known.values())]) * len(piece.sound)
        return list(known)[frames.argmax()] if frames.any() else "en"

    def _decode_pieces(
        self, examples: Sequence[Example], languages: Counter[str] | None
    ) -> list[tuple[Piece, DecodingResult]]:
        """Decode each piece, in order of time. Pieces with the same settings share batches."""

        def kind(piece: Piece) -> tuple[int, bool]:
            return self._padded_frames(piece), self._needs_timestamps(piece)

        results = []
        pieces = sorted(self._pieces(examples), key=kind)
        for (frames, timestamps), same_kind in groupby(pieces, kind):
            group, size = list(same_kind), self._network.batch_size
            for batch in (group[at : at + size] for at in range(0, len(group), size)):
                decoded = self._decode_batch(batch, frames, languages, timestamps)
                for piece, each in zip(batch, decoded, strict=True):
                    words = _timed_words(each, piece, self._lag, self._translates)
                    results.append(
                        (piece, DecodingResult(words, each.no_speech, each.decoder.unfinished))
                    )
        return sorted(results, key=lambda each: each[0].start)

    def _grammar_slots(self, grammar: Grammar) -> list[Slot]:
        return spell_grammar(grammar, self._vocabulary.encode, self._vocabulary.end)

    def _pieces(self, examples: Sequence[Example]) -> Iterator[Piece]:
        for example in examples if self._slots else ():
            if "audio" in example.arrays and len(example) > WINDOW:
                raise UserError(
                    f"{example.id}: too long for one sentence of a grammar; cut it to "
                    f"{WINDOW // FPS} s or less, or give Whisper no grammar"
                )
        return audible_pieces(examples)

    def _padded_frames(self, piece: Piece) -> int:
        """The frames that the encoder is given. Unpadded, free decoding repeats itself."""
        frames = -(-len(piece.sound) // FPS) * FPS
        if self._slots:
            return frames
        return min(max(2 * frames, _SHORT_WINDOW), WINDOW) if self._pads_briefly else WINDOW

    def _needs_timestamps(self, piece: Piece) -> bool:
        has_them = self.config["vocab_size"] > self._vocabulary.first_timestamp
        is_free = not self._slots and self._forced_tokens is None
        spoken = 0 if piece.speech is None else int(np.sum(piece.speech == 1))
        return (
            has_them
            and is_free
            and len(piece.sound) > _TIMESTAMPS_FROM
            and spoken >= _TIMESTAMPS_MIN_SPEECH
        )

    def _encode(self, pieces: list[Piece], frames: int) -> Decoder:
        bins = self.config["num_mel_bins"]
        return self._network.encode(np.stack([each.features(frames, bins) for each in pieces]))

    def _decode_batch(
        self,
        pieces: list[Piece],
        frames: int,
        language_frames: Counter[str] | None,
        timestamps: bool,
    ) -> list[_Decoded]:
        """Encode a batch once, decode it token by token, and keep the alignment heads' weights."""
        vocabulary, network = self._vocabulary, self._encode(pieces, frames)

        def step(tokens: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
            logits, weights = network(np.array(tokens, np.int64))
            return logits[:, 0], weights

        # A prompt would bias the language and the probability of no speech, so they come first.
        logits, weights = step([[vocabulary.start]] * len(pieces))
        no_speech = softmax(logits, 1)[:, vocabulary.no_speech].tolist()
        languages = [
            self._language(*each, language_frames) for each in zip(logits, pieces, strict=True)
        ]
        tasks = [vocabulary.task(each, timestamps, self._translates) for each in languages]
        tokens = tasks
        if self._prompt:
            network.restart()
            tokens = [[*self._prompt, vocabulary.start, *each] for each in tasks]
        decoders = [self._new_decoder(*each) for each in zip(pieces, languages, strict=True)]
        rules = vocabulary.first_timestamp, vocabulary.latest_start, self._max_tokens(tasks[0])
        choosers = [
            TimestampDecoder(x, *rules) if timestamps and isinstance(x, GreedyDecoder) else x
            for x in decoders
        ]
        special = slice(vocabulary.end + 1, vocabulary.first_timestamp if timestamps else None)
        attention: list[list[np.ndarray]] = [[] for _ in pieces]
        suppressed = vocabulary.suppressed + vocabulary.suppressed_at_start
        active = list(range(len(pieces)))  # the piece in each row of the batch
        while True:
            if tokens[0]:  # an English model that writes timestamps has no task tokens
                logits, weights = step(tokens)
            if not self._slots:
                logits[:, special] = logits[:, suppressed] = -np.inf
            tokens, suppressed = [], vocabulary.suppressed
            for row, at in enumerate(active):
                tokens.append([token := choosers[at].choose(logits[row])])
                if token <= vocabulary.end:
                    attention[at].append(weights[row, :, : STEPS_PER_FRAME * len(pieces[at].sound)])
            finished = [row for row, at in enumerate(active) if decoders[at].done]
            if len(finished) == len(active):
                break
            for row in reversed(finished):
                network.drop(row)
                del active[row], tokens[row]
        return list(map(_Decoded, decoders, map(np.array, attention), no_speech))

    def _language(
        self, logits: np.ndarray, piece: Piece, language_frames: Counter[str] | None
    ) -> str:
        known = self._vocabulary.languages
        probabilities = {self.language or "en": 1.0}
        if known and not (self.language or self._slots):
            probabilities = dict(zip(known, softmax(logits[list(known.values())]), strict=True))
        # Only detected speech counts: Whisper names a language for wind and music too.
        spoken = len(piece.sound) if piece.speech is None else int(np.sum(piece.speech == 1))
        return choose_language(probabilities, spoken, language_frames)

    def _max_tokens(self, task: list[int]) -> int:
        """How many tokens the decoder can generate after its prompt."""
        return self.config["max_target_positions"] - len(self._prompt) - 1 - len(task)

    def _new_decoder(self, piece: Piece, language: str) -> GreedyDecoder | GrammarDecoder:
        if self._slots:
            return GrammarDecoder(self._slots)
        vocabulary = self._vocabulary
        max_tokens = self._max_tokens(vocabulary.task(language))
        limit = min(max_tokens, int(_MAX_TOKENS_PER_FRAME * len(piece.sound)) + 1)
        if self._forced_tokens is not None:
            return ForcedDecoder(
                vocabulary.decode, language, vocabulary.end, limit, self._forced_tokens
            )
        written = "en" if self._translates else language
        return GreedyDecoder(vocabulary.decode, written, vocabulary.end, limit)


def _timed_words(decoded: _Decoded, piece: Piece, lag: int, is_translation: bool) -> list[Word]:
    words, attention = decoded.decoder.words(), decoded.attention
    if not words or words[-1].end > attention.shape[2]:  # the clip is too short to hold them
        return []
    spans = word_steps(words, attention, lag, piece.speech)
    if is_translation and piece.speech is not None:
        spans = spread_over_speech(spans, piece.speech)
    seconds = [
        [round((piece.start + step / STEPS_PER_FRAME) / FPS, 2) for step in span] for span in spans
    ]
    return [
        Word(each.word, start, end, round(each.confidence, 4))
        for each, (start, end) in zip(words, seconds, strict=True)
    ]
