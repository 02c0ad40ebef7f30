"""Words to token ids and back."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from avsr.config import Section
from avsr.files import read_text, write_text

BLANK = 0
WORD_START = "\u2581"  # as in SentencePiece, so that every kind of token decodes alike


class TokenConfig(Section):
    kind: Literal["word", "character"] = "word"


class Tokenizer:
    def __init__(self, config: TokenConfig, tokens: Sequence[str]) -> None:
        self.config = config
        self.tokens = list(tokens)
        self._ids = {token: index for index, token in enumerate(tokens) if index != BLANK}

    @classmethod
    def fit(cls, config: TokenConfig, sentences: Iterable[str]) -> "Tokenizer":
        words = {word for sentence in sentences for word in sentence.split()}
        pieces = {piece for word in words for piece in _pieces(config, word)}
        return cls(config, ["<blank>", *sorted(pieces)])

    @classmethod
    def load(cls, config: TokenConfig, folder: Path) -> "Tokenizer":
        return cls(config, read_text(folder / "tokens.txt").split())

    def save(self, folder: Path) -> None:
        write_text(folder / "tokens.txt", "".join(f"{token}\n" for token in self.tokens))

    def __len__(self) -> int:
        return len(self.tokens)

    def spell(self, word: str) -> list[int]:
        """The word's token ids; none if the vocabulary cannot write it."""
        pieces = _pieces(self.config, word)
        return [self._ids[each] for each in pieces] if self._ids.keys() >= set(pieces) else []

    def encode(self, text: str) -> list[int]:
        return [token for word in text.split() for token in self.spell(word)]

    def words(self, ids: Sequence[int]) -> list[tuple[str, range]]:
        """Each word that `ids` spell, with the positions of its tokens."""
        pieces = [self.tokens[token] for token in ids]
        starts = [at for at, piece in enumerate(pieces) if not at or piece.startswith(WORD_START)]
        spans = zip(starts, [*starts[1:], len(ids)], strict=False)
        words = [("".join(pieces[a:b]).removeprefix(WORD_START), range(a, b)) for a, b in spans]
        return [(word, positions) for word, positions in words if word]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(word for word, _ in self.words(ids))


def _pieces(config: TokenConfig, word: str) -> list[str]:
    return [WORD_START + word] if config.kind == "word" else [WORD_START, *word]
