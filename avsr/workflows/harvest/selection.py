"""From what was heard in all the videos to the clips that are kept and those that are not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.workflows.harvest.candidates import (
    Candidate,
    Sentence,
    respelt,
    said_in,
    sentence_candidates,
    word_candidates,
)
from avsr.workflows.harvest.footage import Footage
from avsr.workflows.harvest.labeller import Heard
from avsr.workflows.harvest.rereading import read_readings
from avsr.workflows.harvest.settings import Limits
from avsr.workflows.harvest.spelling import variants
from avsr.workflows.harvest.survey import read_passages
from avsr.workflows.harvest.verdicts import faults

CLIPS = "clips"


@dataclass(frozen=True, slots=True)
class Choice:
    heard: Heard
    clip: Candidate
    faults: list[str]  # none if it is kept

    @property
    def path(self) -> Path:
        """Within the corpus. It says all that the file depends on, which the text is not."""
        frames = self.clip.frames
        name = f"{frames.start:07}-{frames.stop:07}_{self.clip.person}.mp4"
        return Path(CLIPS, self.heard.folder.name, name)


@dataclass(frozen=True)
class Selection:
    choices: list[Choice]  # by video, then in time order
    spellings: dict[str, str]  # that were replaced, and by what
    uncommon: int  # words that are not among the commonest, and so in no choice


def select(videos: Sequence[Heard], limits: Limits, words: int | None) -> Selection:
    said = [_sentences(each) for each in videos]
    free = [x for heard, own in zip(videos, said, strict=True) if not heard.guide for x in own]
    spellings = variants((x.other, [word.word for word in x.words]) for x in free if x.other)
    choices = []
    for heard, own in zip(videos, said, strict=True):
        if not heard.guide:  # a person's spelling stands
            own = [respelt(each, spellings) for each in own]
        clips = (word_candidates if words else sentence_candidates)(own, Footage(heard.first))
        choices += _distinct([Choice(heard, x, faults(x, limits, bool(words))) for x in clips])
    if not words:
        return Selection(choices, spellings, 0)
    counts = Counter(each.clip.text for each in choices if not each.faults)
    commonest = set(sorted(counts, key=lambda word: (-counts[word], word))[:words])
    common = [each for each in choices if each.clip.text in commonest or not commonest]
    return Selection(common, spellings, len(choices) - len(common))


def _sentences(heard: Heard) -> list[Sentence]:
    second = read_readings(heard.second)
    passages = read_passages(heard.first)
    return [each for passage in passages for each in said_in(passage, second, passage.language)]


def _distinct(choices: list[Choice]) -> list[Choice]:
    """Two words at one time would be one clip with two labels."""
    uses = Counter(each.path for each in choices)
    for each in choices:
        if uses[each.path] > 1:
            each.faults.append("shares its frames with another")
    return choices
