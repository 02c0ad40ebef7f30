"""Filtering the candidate clips of all videos, with a reason for each clip that is dropped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from avsr.clock import FPS
from avsr.corpora.build.candidates import (
    Candidate,
    overlaps,
    read_sentences,
    respelt,
    sentence_candidates,
    word_candidates,
)
from avsr.corpora.build.first_pass import FaceTracks
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.settings import Limits
from avsr.corpora.build.text import variants

_MIN_VISIBLE = 0.95  # the least share of a clip's frames that must show the speaker
_MAX_CHARACTER_RATE = FPS  # characters a second: CTC needs a frame for each


@dataclass(frozen=True)
class Selection:
    """The result of filtering."""

    clips: list[Candidate]  # kept and dropped; by video, then in time order
    spellings: dict[str, str]  # each replaced spelling, with its replacement
    uncommon: int  # word clips left out because their word is not among the commonest


def select(
    videos: Sequence[LabelledVideo], limits: Limits, words: int | None, listed: Counter[str]
) -> Selection:
    """Make a candidate clip of each sentence, and list in its `faults` any reasons to drop it.

    If `words` is N, the clips are instead the occurrences of the N commonest words. `listed` counts
    the corpus's earlier word clips, whose words stay in its vocabulary. `limits` holds thresholds.
    """
    said = {each: list(read_sentences(each)) for each in videos}
    # Spellings are unified where Whisper's two decoding passes (`other` and `words`) differ.
    # Videos with a `guide`, which is subtitles or a grammar, keep its spelling.
    unguided = (x for labelled, sentences in said.items() if not labelled.guide for x in sentences)
    spellings = variants((x.other, [word.word for word in x.words]) for x in unguided if x.other)
    find_candidates = word_candidates if words else sentence_candidates
    clips: list[Candidate] = []
    for labelled, sentences in said.items():
        sentences = sentences if labelled.guide else [respelt(x, spellings) for x in sentences]
        clips += find_candidates(sentences, FaceTracks(labelled.first_pass))
    uses = Counter(each.path for each in clips)
    for clip in clips:
        clip.faults.extend(_faults(clip, limits, bool(words)))
        if uses[clip.path] > 1:  # one file would get two labels
            clip.faults.append("shares its frames with another")
    if not words:
        return Selection(clips, spellings, 0)
    counts = listed + Counter(each.text for each in clips if not each.faults)
    commonest = {*sorted(counts, key=lambda word: (-counts[word], word))[:words], *listed}
    common = [each for each in clips if each.text in commonest or not commonest]
    return Selection(common, spellings, len(clips) - len(common))


def _faults(clip: Candidate, limits: Limits, is_word: bool) -> list[str]:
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
        "the subtitles may not be what was said": overlaps(start, end, clip.labelled.doubtful),
        "speech that has no words": clip.has_unread_speech and not is_word,
        "low confidence (--min-confidence)": clip.confidence < limits.min_confidence,
        "the two passes differ (--max-disagreement)": clip.disagreement > limits.max_disagreement,
        "a number that cannot be spelt out": any(map(str.isdigit, clip.text)),
        "few words (--min-words)": not is_word and len(clip.words) < limits.min_words,
        "more text than fits the clip": len(clip.text) > _MAX_CHARACTER_RATE * seconds,
        "the word outlasts the clip": is_word and end - start > seconds,
    }
    return [reason for reason, holds in found.items() if holds]
