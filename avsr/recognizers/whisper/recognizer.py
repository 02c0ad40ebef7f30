"""Sound to timed words, with a published Whisper model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from torch import Tensor
from transformers import WhisperForConditionalGeneration, WhisperTokenizer

from avsr.clock import FPS
from avsr.console import log
from avsr.data.example import Example, framed
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError, suggest
from avsr.models.device import uses_bfloat16
from avsr.models.frontends.pretrained import STEPS, WINDOW
from avsr.models.frontends.whisper import LEVEL, LogMel, encoder_states
from avsr.models.hub import fetching, published_model
from avsr.recognizers.whisper.timing import LAGS, word_steps
from avsr.recognizers.whisper.writing import FreeWriter, GrammarWriter, spell_grammar
from avsr.search.config import Precision
from avsr.search.word_times import Word
from avsr.text.grammar import Grammar

_BATCH = 8
_PAUSE = 5  # frames over which the quietest place for a cut is found
_SILENT = 2e-5  # a deviation of less than one step of 16-bit sound
_NO_SPEECH = 0.6  # the least probability of it for which words are dropped
_TOKENS_A_FRAME = 1.5  # more than any script needs
_SURE_LANGUAGE = 0.9  # the probability at which a recording is believed to change language


class _Piece(NamedTuple):
    clip: int
    start: int  # frames
    sound: np.ndarray  # (T, 640), at most 30 s
    speech: np.ndarray | None  # (T,) bool


class _Heard(NamedTuple):
    writer: FreeWriter | GrammarWriter
    attention: np.ndarray  # (tokens, heads, steps)
    no_speech: float  # the model's probability that there is none


class WhisperRecognizer:
    """Words come as Whisper writes them, with capitals and punctuation, or as `grammar` does.

    `language` is a code such as `en`. Without one, it is detected in each 30 seconds of sound,
    but a grammar is taken to be English: detection fails on one short sentence, unpadded.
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
        self.model = published_model(WhisperForConditionalGeneration, name).to(device, self.dtype)
        with fetching(name) as source:
            tokenizer = WhisperTokenizer.from_pretrained(source)
        self.settings = settings = self.model.generation_config
        if not hasattr(settings, "no_timestamps_token_id"):
            raise UserError(f"{name}: has no full generation_config.json; copy its base model's")
        if len(tokenizer) <= settings.no_timestamps_token_id:
            raise UserError(f"{name}: has no tokenizer.json; copy its base model's")
        codes = getattr(settings, "lang_to_id", {})  # none in a model for English only
        self.languages: dict[str, int] = {code.strip("<|>"): codes[code] for code in codes}
        if language and language not in (known := self.languages or ["en"]):
            raise UserError(f"{name}: knows no language '{language}'; {suggest(language, known)}")
        self.device, self.language = device, language or ("en" if grammar else None)
        self.end = tokenizer.convert_tokens_to_ids("<|endoftext|>")  # special tokens follow it
        self.decode = partial(tokenizer.decode, clean_up_tokenization_spaces=False)
        encode = partial(tokenizer.encode, add_special_tokens=False, split_special_tokens=True)
        self.slots = grammar and spell_grammar(grammar, encode, self.end)
        config = self.model.config
        self.log_mel = LogMel(config.num_mel_bins).to(device)
        self.lag = LAGS.get(config.d_model, 0) if self.languages else 0
        self.timing_heads = getattr(settings, "alignment_heads", None) or [
            (layer, head)
            for layer in range(config.decoder_layers // 2, config.decoder_layers)
            for head in range(config.decoder_attention_heads)
        ]

    def recognize(
        self, examples: Sequence[Example], view: View, languages: Counter[str] | None = None
    ) -> list[list[Word]]:
        """No words for a clip without speech, nor for a view without sound.

        Words are placed within an example's (T,) `speech`, if it has that array. For parts of one
        recording, `languages` counts the frames heard of each, and settles doubtful cases.
        """
        pieces = []
        for clip, example in enumerate(examples):
            if "audio" not in VIEWS[view] or "audio" not in example.arrays:
                continue
            if self.slots and len(example) > WINDOW:
                raise UserError(
                    f"{example.id}: too long for one sentence of a grammar; cut it to "
                    f"{WINDOW // FPS} s or less, or give Whisper no grammar"
                )
            speech = example.arrays.get("speech")
            pieces += [
                _Piece(clip, at, sound, None if speech is None else speech[at : at + len(sound)])
                for at, sound in cut_at_pauses(example.arrays["audio"])
                if sound.std() > _SILENT
            ]
        results: list[list[Word]] = [[] for _ in examples]
        for frames, alike in groupby(sorted(pieces, key=self._padded), self._padded):
            group = list(alike)
            for batch in (group[at : at + _BATCH] for at in range(0, len(group), _BATCH)):
                heard = self._write(self._encode(batch, frames), batch, languages)
                for piece, each in zip(batch, heard, strict=True):
                    words = _timed(each, piece, self.lag)
                    if words and each.writer.ran_on:
                        at = examples[piece.clip].id + f", from {piece.start / FPS:g} s" * bool(
                            piece.start
                        )
                        log.warning("%s: Whisper did not finish; words may be missing", at)
                    results[piece.clip] += words
        return results

    def _padded(self, piece: _Piece) -> int:
        """Frames that the encoder hears. Given under 30 s, a free decoder repeats itself."""
        return -(-len(piece.sound) // FPS) * FPS if self.slots else WINDOW

    @torch.no_grad()
    def _encode(self, pieces: list[_Piece], frames: int) -> Tensor:
        sounds = [(x.sound - x.sound.mean()).ravel() * (LEVEL / x.sound.std()) for x in pieces]
        samples = torch.from_numpy(np.stack([framed(each, frames) for each in sounds]))
        log_mel = self.log_mel(samples.flatten(1).to(self.device))
        mask = torch.ones(len(pieces), frames, dtype=torch.bool, device=self.device)
        encoder = self.model.get_encoder()
        self.model.set_attn_implementation("sdpa")
        *_, x = encoder_states(encoder, log_mel.to(self.dtype), mask)
        return encoder.layer_norm(x)

    @torch.no_grad()
    def _write(
        self, encoded: Tensor, pieces: list[_Piece], so_far: Counter[str] | None
    ) -> list[_Heard]:
        self.model.set_attn_implementation("eager")  # the only one that gives its weights
        settings, cache = self.settings, None

        def step(tokens: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
            nonlocal cache
            output = self.model.get_decoder()(
                input_ids=torch.tensor(tokens, device=self.device),
                encoder_hidden_states=encoded,
                cache=cache,
                use_cache=True,
                output_attentions=True,
            )
            cache, logits = output.cache, self.model.proj_out(output.last_hidden_state[:, -1])
            looks = [output.cross_attentions[at][:, head, -1] for at, head in self.timing_heads]
            return logits.float().cpu().numpy(), torch.stack(looks, 1).float().cpu().numpy()

        logits, _ = step([[settings.decoder_start_token_id]] * len(pieces))
        no_speech = softmax(logits, 1)[:, settings.no_timestamps_token_id - 1].tolist()
        languages = [self._language(*each, so_far) for each in zip(logits, pieces, strict=True)]
        tokens = [self._prompt(language) for language in languages]
        writers = [self._writer(*each) for each in zip(pieces, languages, strict=True)]
        attention: list[list[np.ndarray]] = [[] for _ in pieces]
        while live := [row for row, x in enumerate(writers) if not x.done]:
            logits, looks = step(tokens)
            if not self.slots:
                logits[:, self.end + 1 :] = logits[:, settings.suppress_tokens or []] = -np.inf
            tokens = [[self.end] for _ in pieces]
            for row in live:
                tokens[row] = [writers[row].choose(logits[row])]
                attention[row].append(looks[row, :, : STEPS * len(pieces[row].sound)])
        return list(map(_Heard, writers, map(np.array, attention), no_speech))

    def _language(self, logits: np.ndarray, piece: _Piece, so_far: Counter[str] | None) -> str:
        if self.language or not self.languages:
            return self.language or "en"
        chances = softmax(logits[list(self.languages.values())])
        best = list(self.languages)[chances.argmax()]
        if so_far is None:
            return best
        so_far[best] += int(chances.max() * len(piece.sound))
        return best if chances.max() > _SURE_LANGUAGE else so_far.most_common(1)[0][0]

    def _prompt(self, language: str) -> list[int]:
        plain = self.settings.no_timestamps_token_id
        if not self.languages:
            return [plain]
        return [self.languages[language], self.settings.task_to_id["transcribe"], plain]

    def _writer(self, piece: _Piece, language: str) -> FreeWriter | GrammarWriter:
        if self.slots:
            return GrammarWriter(self.slots)
        room = self.model.config.max_target_positions - 1 - len(self._prompt(language))
        limit = min(room, int(_TOKENS_A_FRAME * len(piece.sound)) + 1)
        return FreeWriter(self.decode, language, self.end, limit)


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
    # Speech is sometimes taken for none, so sure words overrule that.
    if heard.no_speech > max(_NO_SPEECH, fmean(each.confidence for each in words)):
        return []
    spans = word_steps(words, attention, lag, piece.speech)
    seconds = [[round((piece.start + step / STEPS) / FPS, 2) for step in span] for span in spans]
    return [
        Word(each.word, start, end, round(each.confidence, 4))
        for each, (start, end) in zip(words, seconds, strict=True)
    ]
