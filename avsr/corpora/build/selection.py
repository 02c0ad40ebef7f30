"""Filtering the candidate clips of all videos, with a reason for each clip that is dropped."""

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
    sentence_candidates,
    sentences_in,
    word_candidates,
)
from avsr.corpora.build.face_tracks import FaceTracks
from avsr.corpora.build.first_pass import read_chunks
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.second_pass import read_second_pass
from avsr.corpora.build.settings import Limits
from avsr.corpora.build.spelling import variants

CLIPS = "clips"

_MIN_VISIBLE = 0.95  # the least share of a clip's frames that must show the speaker
_MAX_CHARACTER_RATE = FPS  # characters a second: CTC needs a frame for each


@dataclass(frozen=True, slots=True)
class JudgedClip:
    """A candidate clip, and the reasons to drop it."""

    labelled: LabelledVideo
    clip: Candidate
    faults: list[str]  # none if it is kept

    @property
    def path(self) -> Path:
        """The clip's path in the corpus. It depends on the frames and face, and not on the text."""
        frames = self.clip.frames
        name = f"{frames.start:07}-{frames.stop:07}_{self.clip.person}.mp4"
        return Path(CLIPS, self.labelled.folder.name, name)


@dataclass(frozen=True)
class Selection:
    """The result of filtering."""

    choices: list[JudgedClip]  # by video, then in time order
    spellings: dict[str, str]  # each replaced spelling, with its replacement
    uncommon: int  # words that are not among the commonest, and so get no clip


def select(
    videos: Sequence[LabelledVideo], limits: Limits, words: int | None, listed: Counter[str]
) -> Selection:
    """Judge each sentence or, if `words` is given, each occurrence of that many commonest words.

    `listed` counts the corpus's earlier word clips, whose words stay in its vocabulary.
    """
    said = [_sentences(each) for each in videos]
    free = [
        x for labelled, own in zip(videos, said, strict=True) if not labelled.guide for x in own
    ]
    spellings = variants((x.other, [word.word for word in x.words]) for x in free if x.other)
    choices = []
    for labelled, own in zip(videos, said, strict=True):
        if not labelled.guide:  # subtitles and grammars keep their spelling
            own = [respelt(each, spellings) for each in own]
        clips = (word_candidates if words else sentence_candidates)(
            own, FaceTracks(labelled.first_pass)
        )
        judged = [JudgedClip(labelled, x, _faults(x, labelled, limits, bool(words))) for x in clips]
        choices += _reject_shared_frames(judged)
    if not words:
        return Selection(choices, spellings, 0)
    counts = listed + Counter(each.clip.text for each in choices if not each.faults)
    commonest = {*sorted(counts, key=lambda word: (-counts[word], word))[:words], *listed}
    common = [each for each in choices if each.clip.text in commonest or not commonest]
    return Selection(common, spellings, len(choices) - len(common))


def _sentences(labelled: LabelledVideo) -> list[Sentence]:
    second = read_second_pass(labelled.second_pass)
    chunks = read_chunks(labelled.first_pass)
    return [each for chunk in chunks for each in sentences_in(chunk, second, chunk.language)]


def _faults(clip: Candidate, labelled: LabelledVideo, limits: Limits, is_word: bool) -> list[str]:
    """Return all reasons to drop a clip, the most serious first, with any option involved."""
    if clip.person is None:
        return ["no visible face speaks"]
    seconds, start, end = len(clip.frames) / FPS, clip.words[0].start, clip.words[-1].end
    found = {
        "a cut inside the clip": clip.cut,
        "the face is lost": clip.seen < _MIN_VISIBLE,
        "small face (--min-face)": 0 < clip.size < limits.min_face,
        "head turned (--max-yaw)": clip.yaw > limits.max_yaw,
        "head tilted (--max-pitch)": clip.pitch > limits.max_pitch,
        "lips and sound disagree (--min-agreement)": clip.agreement < limits.min_agreement,
        "not in the subtitles or the second pass": clip.missed,
        "the subtitles may not be what was said": overlaps(start, end, labelled.doubtful),
        "speech that has no words": clip.has_unread_speech and not is_word,
        "low confidence (--min-confidence)": clip.confidence < limits.min_confidence,
        "the two passes differ (--max-disagreement)": clip.disagreement > limits.max_disagreement,
        "a number that cannot be spelt out": any(map(str.isdigit, clip.text)),
        "few words (--min-words)": not is_word and len(clip.words) < limits.min_words,
        "more text than fits the clip": len(clip.text) > _MAX_CHARACTER_RATE * seconds,
        "the word outlasts the clip": is_word and end - start > seconds,
    }
    return [reason for reason, holds in found.items() if holds]


def _reject_shared_frames(choices: list[JudgedClip]) -> list[JudgedClip]:
    """Drop clips that have the same frames, since one file would get two labels."""
    uses = Counter(each.path for each in choices)
    for each in choices:
        if uses[each.path] > 1:
            each.faults.append("shares its frames with another")
    return choices
