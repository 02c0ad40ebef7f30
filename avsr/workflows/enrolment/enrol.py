"""Teaching a personal vocabulary from a folder of recordings, or adding to one."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.files import replacing, settle, write_text
from avsr.recognizers.enrolled.config import START_FOLDER, EnrolledConfig, is_enrolled
from avsr.recognizers.enrolled.features import Describer
from avsr.workflows.enrolment.takes import (
    TAKES,
    find_recordings,
    load_takes,
    read_takes,
    save_takes,
)
from avsr.workflows.enrolment.teaching import Taught, teach
from avsr.workflows.out_folder import check_holds_only, check_outside

_REPORT = "enrolment.json"
_OWN = {"config.yaml", "model.safetensors", START_FOLDER, TAKES, _REPORT}
_ENOUGH_TAKES = 3


@dataclass(frozen=True)
class Enrolment:
    """Figures are cross-validated, in percent, and None where no phrase has two takes."""

    takes: dict[str, int]  # by phrase
    alike: list[tuple[str, str]]
    mistaken: dict[str, str]  # by take, the phrase that it was read as
    top1: float | None
    right: float | None  # and within the threshold
    untaught_rejected: float | None

    @classmethod
    def of(cls, taught: Taught) -> "Enrolment":
        phrases, validation = taught.recognizer.config.phrases, taught.validation
        mistaken = {
            take.name: phrases[match.phrase]
            for take, (phrase, match, _) in zip(taught.takes, validation.trials, strict=True)
            if match and match.phrase != phrase
        }
        alike = [(phrases[first], phrases[second]) for first, second in validation.alike()]
        counts = dict(Counter(each.phrase for each in taught.takes))
        return cls(counts, alike, mistaken, **validation.figures())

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


def enrol(
    folder: Path,
    out: Path,
    model: Path | None = None,
    workers: int | None = None,
    allow_plugins: bool = False,
) -> Enrolment:
    """Vocabularies at `out` and `model` lend their takes; any other `model` lends its features."""
    settle(out.resolve())  # or a run that was killed as it saved would seem to have left nothing
    _check_out(folder, out, model)
    recordings = find_recordings(folder)
    earlier = {x: EnrolledConfig.read(x) for x in (out, model) if x and is_enrolled(x)}
    starts = [x / START_FOLDER for x, config in earlier.items() if config.start]
    start = model if model and model not in earlier else next(reversed(starts), None)
    describe = Describer(start, allow_plugins)
    for source, config in earlier.items():
        if config.crop != describe.crop:
            raise UserError(
                f"{source}: holds {config.crop.key} crops, and {start} reads {describe.crop.key}; "
                "enrol every phrase into another --out"
            )
    known = {take.digest: take for source in earlier for take in load_takes(source)}
    if absent := len(known.keys() - recordings.keys()):
        log.info(
            "%d takes that are not in %s are kept from before; to forget any, enrol the others "
            "into a new --out",
            *(absent, folder),
        )
    # A recording that has moved to another folder now belongs to that phrase.
    new = {k: x for k, x in recordings.items() if k not in known or known[k].phrase != x[0]}
    takes = [x for k, x in known.items() if k not in new] + read_takes(new, describe.crop, workers)
    phrases = {each.phrase for each in takes}
    for phrase, path in new.values():
        if phrase not in phrases:
            raise UserError(f"{path.parent}: none of its videos can be used; record it again")
    if len(phrases) < 2:
        raise UserError(f"{folder}: holds one phrase, and two are needed to learn; record another")
    taught = teach(takes, describe)
    report = Enrolment.of(taught)
    with replacing(out.resolve()) as draft:
        draft.mkdir()
        taught.recognizer.save(draft)
        save_takes(taught.takes, draft)
        write_text(draft / _REPORT, json.dumps(asdict(report), indent=1, ensure_ascii=False) + "\n")
    return report


def _check_out(folder: Path, out: Path, model: Path | None) -> None:
    check_outside(out, folder)
    if model and not (is_enrolled(model) and model.resolve() == out.resolve()):
        check_outside(out, model)
    check_holds_only(out, _OWN if is_enrolled(out) else set(), "avsr enrol")
