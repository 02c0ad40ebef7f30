"""Converting text to token ids and back, with word, character or SentencePiece tokens."""

import io
import re
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from avsr.config import Section
from avsr.errors import UserError
from avsr.files import remove, write_text

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

BLANK = 0  # the id of the CTC or transducer blank
WORD_START = "\u2581"  # as in SentencePiece, so that every kind of token decodes alike

_BLANK_NAME = "<blank>"
_SPECIAL = re.compile(r"<[a-z/]+>")  # such as <unk> and <eos> in another toolkit's token list
_UNIGRAM_FILE = "sentencepiece.model"
_USUAL_SIZES = {"word": 52, "character": 28, "sentencepiece": 1000}  # 52 and 28 suit GRID


class TokenConfig(Section):
    """The kind and size of a model's output vocabulary."""

    kind: Literal["word", "character", "sentencepiece"] = "word"
    size: int | None = Field(None, ge=2)  # the largest vocabulary, including the blank
    alphabet: str | None = Field(None, pattern=r"\S")  # every character that the text may hold
    phrases: bool = False  # with kind "word", makes an utterance's whole text a single token

    def units(self, text: str) -> list[str]:
        """Split `text` into what is tokenized separately: its words, or the whole phrase."""
        words = text.split()
        return [WORD_START.join(words)] if words and self.phrases and self.kind == "word" else words

    @property
    def nominal_size(self) -> int:
        """The number of outputs to assume before any text has been seen."""
        if self.kind == "character" and self.alphabet:
            return 1 + len({WORD_START, *"".join(self.alphabet.split())})
        return self.size or _USUAL_SIZES[self.kind]


class Tokenizer:
    """A vocabulary of tokens, in which id 0 is the blank and `WORD_START` begins each word."""

    def __init__(
        self,
        config: TokenConfig,
        tokens: Sequence[str],
        unigram: "SentencePieceProcessor | None" = None,
    ) -> None:
        self.config, self.tokens, self._unigram = config, list(tokens), unigram
        self._ids = {
            token: index
            for index, token in enumerate(tokens)
            if index != BLANK and not _SPECIAL.fullmatch(token)
        }
        self._spellings: dict[str, list[int]] = {}

    @classmethod
    def fit(cls, config: TokenConfig, sentences: Iterable[str]) -> "Tokenizer":
        """Build a vocabulary that can encode every word of `sentences`."""
        sentences = [" ".join(sentence.split()) for sentence in sentences]
        words = sorted({word for sentence in sentences for word in config.units(sentence)})
        characters = _characters(words, config.alphabet)
        if config.kind == "word":
            tokens = [_BLANK_NAME, *(WORD_START + word for word in words)]
        else:
            tokens = [_BLANK_NAME, *sorted({WORD_START, *characters})]
        size = config.size or (config.nominal_size if config.kind == "sentencepiece" else None)
        if size and len(tokens) > size:
            raise UserError(
                f"tokens.size is {size}, but the training text needs {len(tokens)}; raise it"
            )
        unigram = None
        if config.kind == "sentencepiece" and characters:
            # Add each character as a sentence, so that it is a piece even if the text lacks it.
            unigram = _train_unigram([*sentences, *characters], config.nominal_size)
            tokens = unigram.id_to_piece(list(range(len(unigram))))
        tokenizer = cls(config, tokens, unigram)
        for word in words:
            if config.units(tokenizer.decode(tokenizer.spell(word))) != [word]:
                raise UserError(
                    f"{config.kind} tokens cannot write {word!r}, a word of the training text; "
                    "remove its control or block characters"
                )
        return tokenizer

    @classmethod
    def load(cls, config: TokenConfig, folder: Path) -> "Tokenizer":
        """Read the tokenizer that `save` wrote to `folder`."""
        path, unigram = folder / _UNIGRAM_FILE, None
        if path.exists():
            from sentencepiece import SentencePieceProcessor

            unigram = SentencePieceProcessor()
            try:
                unigram.load_from_serialized_proto(path.read_bytes())
            except (RuntimeError, OSError):
                raise UserError(f"{path}: damaged or unreadable; copy the model again") from None
        return cls(config, _read_tokens(folder / "tokens.txt"), unigram)

    def save(self, folder: Path) -> None:
        """Write `tokens.txt`, and any SentencePiece model, to `folder`."""
        write_text(folder / "tokens.txt", "".join(f"{token}\n" for token in self.tokens))
        if self._unigram:
            (folder / _UNIGRAM_FILE).write_bytes(self._unigram.serialized_model_proto())
        else:
            remove(folder / _UNIGRAM_FILE)

    def __len__(self) -> int:
        return len(self.tokens)

    def spell(self, word: str) -> list[int]:
        """The token ids of one word, or an empty list if it is out of vocabulary."""
        if word not in self._spellings:
            pieces = self._pieces(word)
            known = all(piece in self._ids for piece in pieces)
            self._spellings[word] = [self._ids[piece] for piece in pieces] if known else []
        return self._spellings[word].copy()

    def _pieces(self, word: str) -> list[str]:
        if self.config.kind == "word":
            return [WORD_START + word]
        if WORD_START in word:
            return []
        if self.config.kind == "character":
            return [WORD_START, *word]
        if self._unigram:
            return self._unigram.encode_as_pieces(word)
        # Another toolkit's token list has no SentencePiece model, and is often all in one case.
        forms = (_fewest_pieces(form, self._ids) for form in (word, word.upper(), word.lower()))
        return next(filter(None, forms), [])

    def encode(self, text: str) -> list[int]:
        """The token ids of `text`. Words that are out of vocabulary are left out."""
        return [token for word in self.config.units(text) for token in self.spell(word)]

    def words(self, ids: Sequence[int]) -> list[tuple[str, range]]:
        """Group `ids` into words, each with the range of its tokens' positions.

        The blank and other special tokens are skipped.
        """
        words: list[tuple[str, range]] = []
        for at, token in enumerate(ids):
            if (piece := self.tokens[token]) not in self._ids:
                continue
            if not words or piece.startswith(WORD_START):
                words.append((piece.removeprefix(WORD_START), range(at, at + 1)))
            else:
                word, positions = words[-1]
                words[-1] = word + piece, range(positions.start, at + 1)
        if self.config.phrases:
            words = [(word.replace(WORD_START, " "), positions) for word, positions in words]
        return [(word, positions) for word, positions in words if word]

    def decode(self, ids: Sequence[int]) -> str:
        """The text of `ids`, without the blank and other special tokens."""
        return " ".join(word for word, _ in self.words(ids))


def _read_tokens(path: Path) -> list[str]:
    """Read exactly what was saved. `read_text` would drop a U+FEFF token, shifting later ids."""
    try:
        return path.read_text(encoding="utf-8-sig").split()
    except (OSError, UnicodeDecodeError):
        raise UserError(f"{path}: missing or damaged; copy the model again") from None


def _characters(words: Sequence[str], alphabet: str | None) -> list[str]:
    allowed = set("".join(alphabet.split() if alphabet else words))
    for word in words:
        if others := set(word) - allowed:
            raise UserError(
                f"tokens.alphabet lacks {min(others)!r}, which is in the training text's {word!r}; "
                "list every character, or set tokens.alphabet=null"
            )
    return sorted(allowed)


def _train_unigram(sentences: Sequence[str], size: int) -> "SentencePieceProcessor":
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="unigram",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=2**30,  # bytes; longer sentences would be passed over
            # Every character is a piece, so <unk> is not needed and its id can serve as the blank.
            unk_id=BLANK,
            unk_piece=_BLANK_NAME,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # the pieces depend on the number of threads
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[-200:]
        raise UserError(
            f"SentencePiece cannot learn the training text ({cause}); set tokens.kind=character"
        ) from None
    return SentencePieceProcessor(model_proto=model.getvalue())


def _fewest_pieces(word: str, pieces: Container[str]) -> list[str]:
    """Segment the word into the fewest pieces, longest first. Empty if that is impossible."""
    text = WORD_START + word
    tails: dict[int, list[str]] = {len(text): []}  # the best spelling from each position on
    for start in reversed(range(len(text))):
        ends = [end for end in tails if text[start:end] in pieces]
        if ends:
            end = min(ends, key=lambda each: len(tails[each]))
            tails[start] = [text[start:end], *tails[end]]
    return tails.get(0, [])
