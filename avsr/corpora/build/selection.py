"""From what was heard in all the videos to the clips that are kept and those that are not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.build.candidates import (
    Candidate,
    Sentence,
    overlaps,
    respelt,
    said_in,
    sentence_candidates,
    word_candidates,
)
from avsr.corpora.build.footage import Footage
from avsr.corpora.build.labeller import Heard
from avsr.corpora.build.rereading import read_readings
from avsr.corpora.build.settings import Limits
from avsr.corpora.build.spelling import variants
from avsr.corpora.build.survey import read_passages

CLIPS = "clips"

_SEEN = 0.95  # the least share of a clip's frames that must show the speaker
_FASTEST = FPS  # characters a second: CTC needs a frame for each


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


def select(
    videos: Sequence[Heard], limits: Limits, words: int | None, listed: Counter[str]
) -> Selection:
    """`listed` counts the corpus's earlier word clips, whose words stay in its vocabulary."""
    said = [_sentences(each) for each in videos]
    free = [x for heard, own in zip(videos, said, strict=True) if not heard.guide for x in own]
    spellings = variants((x.other, [word.word for word in x.words]) for x in free if x.other)
    choices = []
    for heard, own in zip(videos, said, strict=True):
        if not heard.guide:  # a person's spelling stands
            own = [respelt(each, spellings) for each in own]
        clips = (word_candidates if words else sentence_candidates)(own, Footage(heard.first))
        judged = [Choice(heard, x, _faults(x, heard, limits, bool(words))) for x in clips]
        choices += _distinct(judged)
    if not words:
        return Selection(choices, spellings, 0)
    counts = listed + Counter(each.clip.text for each in choices if not each.faults)
    commonest = {*sorted(counts, key=lambda word: (-counts[word], word))[:words], *listed}
    common = [each for each in choices if each.clip.text in commonest or not commonest]
    return Selection(common, spellings, len(choices) - len(common))


def _sentences(heard: Heard) -> list[Sentence]:
    second = read_readings(heard.second)
    passages = read_passages(heard.first)
    return [each for passage in passages for each in said_in(passage, second, passage.language)]


def _faults(clip: Candidate, heard: Heard, limits: Limits, is_word: bool) -> list[str]:
    """Every reason, the gravest first. Where an option decides, the reason names it."""
    if clip.person is None:
        return ["no visible face speaks"]
    seconds, start, end = len(clip.frames) / FPS, clip.words[0].start, clip.words[-1].end
    found = {
        "a cut inside the clip": clip.cut,
        "the face is lost": clip.seen < _SEEN,
        "small face (--min-face)": 0 < clip.size < limits.min_face,
        "head turned (--max-yaw)": clip.yaw > limits.max_yaw,
        "head tilted (--max-pitch)": clip.pitch > limits.max_pitch,
        "lips and sound disagree (--min-agreement)": clip.agreement < limits.min_agreement,
        "not in the subtitles or the second reading": clip.missed,
        "the subtitles may not be what was said": overlaps(start, end, heard.doubtful),
        "speech that has no words": clip.has_unread_speech and not is_word,
        "low confidence (--min-confidence)": clip.confidence < limits.min_confidence,
        "two readings differ (--max-disagreement)": clip.disagreement > limits.max_disagreement,
        "a number that cannot be spelt out": any(map(str.isdigit, clip.text)),
        "few words (--min-words)": not is_word and len(clip.words) < limits.min_words,
        "more text than fits the clip": len(clip.text) > _FASTEST * seconds,
        "the word outlasts the clip": is_word and end - start > seconds,
    }
    return [reason for reason, holds in found.items() if holds]


def _distinct(choices: list[Choice]) -> list[Choice]:
    """Two words at one time would be one clip with two labels."""
    uses = Counter(each.path for each in choices)
    for each in choices:
        if uses[each.path] > 1:
            each.faults.append("shares its frames with another")
    return choices
