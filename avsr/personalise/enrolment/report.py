"""The report of `avsr enrol`, which trains a lip reader on a few recordings of each phrase."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from avsr.files import write_text
from avsr.personalise.enrolment.vocabulary_training import TrainedVocabulary

REPORT = "enrolment.json"

_ENOUGH_TAKES = 3


@dataclass(frozen=True)
class Enrolment:
    """Percentages are cross-validated, and are None if no phrase has two takes (recordings)."""

    takes: dict[str, int]  # the number of takes of each phrase
    alike: list[tuple[str, str]]  # pairs of phrases that are confused with each other
    mistaken: dict[str, str]  # for each misrecognised take, the phrase that it was recognised as
    top1: float | None  # the correct phrase has the nearest template
    right: float | None  # the correct phrase is nearest, and within the rejection threshold
    untaught_rejected: float | None  # the rejection rate of simulated out-of-vocabulary phrases

    @classmethod
    def of(cls, trained: TrainedVocabulary) -> "Enrolment":
        phrases, validation = trained.recognizer.config.phrases, trained.validation
        mistaken = {
            take.name: phrases[match.phrase]
            for take, (phrase, match, _) in zip(trained.takes, validation.trials, strict=True)
            if match and match.phrase != phrase
        }
        alike = [(phrases[first], phrases[second]) for first, second in validation.alike()]
        counts = dict(Counter(each.phrase for each in trained.takes))
        return cls(counts, alike, mistaken, **validation.figures())

    def write(self, vocabulary: Path) -> None:
        """Save the report, without `mistaken`, which names the user's files."""
        figures = {key: value for key, value in asdict(self).items() if key != "mistaken"}
        write_text(vocabulary / REPORT, json.dumps(figures, indent=1, ensure_ascii=False) + "\n")

    def __str__(self) -> str:
        accuracy = "Cross-validated accuracy: unknown, since no phrase has two takes."
        if self.top1 is not None:
            accuracy = (
                f"Cross-validated accuracy: {self.top1:.0f}%. At the threshold, "
                f"{self.right:.0f}% are right and {self.untaught_rejected:.0f}% of untaught "
                "phrases are rejected."
            )
        lines = [f"{len(self.takes)} phrases from {sum(self.takes.values())} takes.", accuracy]
        lines += [f"Look alike: '{x}' and '{y}'; reword one, or add takes." for x, y in self.alike]
        lines += [] if self.alike else ["No two phrases look alike."]
        lines += [f"Check {take}: it was read as '{x}'." for take, x in self.mistaken.items()]
        if few := [f"'{phrase}'" for phrase, count in self.takes.items() if count < _ENOUGH_TAKES]:
            lines.append(f"Record more takes of {', '.join(few)}; five of each work well.")
        return "\n".join(lines)
