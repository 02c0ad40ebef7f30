"""A fixed grammar, as in the GRID corpus: a sentence is one word from each slot, in order."""

from dataclasses import dataclass
from pathlib import Path

from avsr.errors import UserError
from avsr.files import read_text


@dataclass(frozen=True)
class Grammar:
    """The words that are allowed in each slot, by the slot's name."""

    slots: dict[str, tuple[str, ...]]

    @classmethod
    def read(cls, path: Path) -> "Grammar":
        """Read lines of the form `slot: word word ...`.

        Words may also be separated by commas, and `#` starts a comment.
        """
        slots = {}
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if not (line := line.partition("#")[0].strip()):
                continue
            name, _, rest = line.partition(":")
            name, words = name.strip(), rest.replace(",", " ").split()
            if not (name and words) or ":" in rest:
                raise UserError(f"{path}:{number}: expected 'slot: word word ...'")
            if name in slots:
                raise UserError(f"{path}:{number}: slot '{name}' is repeated; rename one")
            slots[name] = tuple(dict.fromkeys(words))
        if not slots:
            raise UserError(f"{path}: no slots; write one 'slot: word word ...' a line")
        return cls(slots)

    def __str__(self) -> str:
        return "".join(f"{name}: {' '.join(words)}\n" for name, words in self.slots.items())

    def accepts(self, sentence: str) -> bool:
        """Whether the sentence has exactly one allowed word for each slot."""
        words = sentence.split()
        return len(words) == len(self.slots) and all(
            word in slot for word, slot in zip(words, self.slots.values(), strict=True)
        )
