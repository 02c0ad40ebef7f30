"""Word timings for clips that have none, by forced alignment with an HMM of letters."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

from avsr.clock import SAMPLES_PER_FRAME
from avsr.console import log, progress
from avsr.corpora.custom.letter_hmm import STEPS_PER_SECOND, LetterHmm, Speech
from avsr.corpora.protocols import rank
from avsr.data.ctm import read_ctm, write_ctm
from avsr.data.directory import TimedWord, Utterance
from avsr.data.segments import frame_range
from avsr.errors import UserError
from avsr.io.cache import cached, file_state
from avsr.io.folders import warn_of
from avsr.media.audio import read_audio

_TRAINING_MINUTES = 20
_CLIPS_AT_ONCE = 200


def time_words(
    clips: Sequence[Utterance], trained: Collection[str], folder: Path
) -> dict[str, list[TimedWord]]:
    """Return word timings by utterance id, and cache them in `folder`.

    The aligner is trained only on the clips whose ids are in `trained`.
    """
    inputs = [(x.id, x.text, x.segment, file_state(_audio_file(x)), x.id in trained) for x in clips]
    result = cached(folder, version=1, inputs=inputs)
    if not result.is_current:
        model = LetterHmm(_training_sample(each for each in clips if each.id in trained))
        timings: dict[str, Sequence[TimedWord]] = {}
        features = _speech_features(clips)
        with progress("timing the words", len(clips)) as advance:
            while batch := dict(islice(features, _CLIPS_AT_ONCE)):
                timings |= dict(zip(batch, model.align(list(batch.values())), strict=True))
                advance(len(batch))
        with result.writing() as temporary:
            write_ctm(temporary / "ctm", timings)
    found = read_ctm(folder / "ctm")
    log.info("word timings from the sound: %d of %d clips", len(found), len(clips))
    untimed = [each.id for each in clips if each.id not in found and each.id in trained]
    warn_of("training clips could not be aligned with their text, and get no word timings", untimed)
    return found


def _audio_file(clip: Utterance) -> Path:
    return clip.audio or clip.video


def _training_sample(clips: Iterable[Utterance]) -> list[Speech]:
    sample, steps = [], 0
    for _, speech in _speech_features(clips):
        sample.append(speech)
        if (steps := steps + len(speech.cepstra)) > _TRAINING_MINUTES * 60 * STEPS_PER_SECOND:
            break
    return sample


def _speech_features(clips: Iterable[Utterance]) -> Iterator[tuple[str, Speech]]:
    """Yield each audible clip's id and features, shuffled by recording with a fixed seed."""
    ordered = sorted(clips, key=lambda each: (rank(each.recording, "alignment"), each.id))
    for path, its_clips in groupby(ordered, _audio_file):
        try:
            whole = read_audio(path)
        except UserError:
            continue  # audio extraction reports the unreadable file later
        if whole is None:
            continue
        for clip in its_clips:
            samples = whole
            if clip.segment:
                frames = frame_range(clip.segment)
                samples = whole[frames.start * SAMPLES_PER_FRAME : frames.stop * SAMPLES_PER_FRAME]
            if samples.any():
                yield clip.id, Speech.of(samples, clip.text)
