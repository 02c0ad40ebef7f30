"""Deterministic finite automata over tokens, which restrict a search to the allowed sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from avsr.errors import UserError
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer


class Arc(NamedTuple):
    source: int
    target: int
    token: int


@dataclass(frozen=True)
class Automaton:
    """A deterministic automaton whose arcs carry tokens. Node 0 is the start."""

    nodes: int
    arcs: Sequence[Arc]
    finals: frozenset[int]

    @classmethod
    def from_grammar(
        cls, grammar: Grammar, tokenizer: Tokenizer, repeat: bool = False
    ) -> "Automaton":
        """The automaton that accepts one sentence of the grammar, or with `repeat` one or more.

        A sentence has one word from each slot, in order. Out-of-vocabulary words are left out.
        """
        slots = [
            {tuple(tokens) for word in words if (tokens := tokenizer.spell(word))}
            for words in grammar.slots.values()
        ]
        for name, spellings in zip(grammar.slots, slots, strict=True):
            if not spellings:
                raise UserError(f"the model knows no word of the grammar's slot '{name}'")

        # Subset construction, since one word can be a prefix of another. A node is a set of
        # positions, each being the next slot's index and the current word's remaining tokens.
        start = frozenset([(0, tuple[int, ...]())])
        numbers, queue, arcs = {start: 0}, [start], []
        for positions in queue:
            moves: dict[int, set[tuple[int, tuple[int, ...]]]] = {}
            for slot, remaining in positions:
                if remaining:
                    moves.setdefault(remaining[0], set()).add((slot, remaining[1:]))
                elif slot < len(slots) or repeat:
                    for word in slots[slot % len(slots)]:
                        moves.setdefault(word[0], set()).add((slot % len(slots) + 1, word[1:]))
            for token in sorted(moves):
                if (reached := frozenset(moves[token])) not in numbers:
                    numbers[reached] = len(numbers)
                    queue.append(reached)
                arcs.append(Arc(numbers[positions], numbers[reached], token))
        finals = frozenset(
            node for positions, node in numbers.items() if (len(slots), ()) in positions
        )
        return cls(len(numbers), arcs, finals)
