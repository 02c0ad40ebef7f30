"""Why a candidate is dropped."""

from avsr.clock import FPS
from avsr.workflows.harvest.candidates import Candidate
from avsr.workflows.harvest.settings import Limits

_SEEN = 0.95  # the least share of a clip's frames that must show the speaker
_FASTEST = FPS  # characters a second: CTC needs a frame for each


def faults(clip: Candidate, limits: Limits, is_word: bool) -> list[str]:
    """Every reason, the gravest first. Where an option decides, the reason names it."""
    if clip.person is None:
        return ["no visible face speaks"]
    seconds, spoken = len(clip.frames) / FPS, clip.words[-1].end - clip.words[0].start
    found = {
        "a cut inside the clip": clip.cut,
        "the face is lost": clip.seen < _SEEN,
        "small face (--min-face)": 0 < clip.size < limits.min_face,
        "head turned (--max-yaw)": clip.yaw > limits.max_yaw,
        "head tilted (--max-pitch)": clip.pitch > limits.max_pitch,
        "lips and sound disagree (--min-agreement)": clip.agreement < limits.min_agreement,
        "not in the subtitles or the second reading": clip.missed,
        "low confidence (--min-confidence)": clip.confidence < limits.min_confidence,
        "two readings differ (--max-disagreement)": clip.disagreement > limits.max_disagreement,
        "a number that cannot be spelt out": any(map(str.isdigit, clip.text)),
        "few words (--min-words)": not is_word and len(clip.words) < limits.min_words,
        "more text than fits the clip": len(clip.text) > _FASTEST * seconds,
        "the word outlasts the clip": is_word and spoken > seconds,
    }
    return [reason for reason, holds in found.items() if holds]
