"""Word timings by forced alignment on the sound, for clips that came without them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

from avsr.clock import SAMPLES_PER_FRAME
from avsr.console import log, progress
from avsr.corpora.custom.letter_model import STEPS_A_SECOND, LetterModel, Speech
from avsr.corpora.protocols import rank
from avsr.data.ctm import read_ctm, write_ctm
from avsr.data.directory import TimedWord, Utterance
from avsr.data.segments import frame_range
from avsr.errors import UserError
from avsr.io.folders import warn_of
from avsr.io.stages import file_state, fingerprint, producing, stamp_of
from avsr.media.audio import read_audio

_LEARNT_MINUTES = 20
_CLIPS_AT_ONCE = 200


def time_words(
    clips: Sequence[Utterance], trained: Collection[str], folder: Path
) -> dict[str, list[TimedWord]]:
    """Timings by id, kept in `folder`. The aligner learns from the clips in `trained` alone."""
    inputs = [(x.id, x.text, x.segment, file_state(_sound(x)), x.id in trained) for x in clips]
    if stamp_of(folder) != (stamp := fingerprint(inputs)):
        model = LetterModel(_sample(each for each in clips if each.id in trained))
        timings: dict[str, Sequence[TimedWord]] = {}
        heard = _heard(clips)
        with progress("timing the words", len(clips)) as advance:
            while batch := dict(islice(heard, _CLIPS_AT_ONCE)):
                timings |= dict(zip(batch, model.align(list(batch.values())), strict=True))
                advance(len(batch))
        with producing(folder, stamp) as draft:
            write_ctm(draft / "ctm", timings)
    found = read_ctm(folder / "ctm")
    log.info("word timings from the sound: %d of %d clips", len(found), len(clips))
    untimed = [each.id for each in clips if each.id not in found and each.id in trained]
    warn_of("training clips sound unlike their text, and stay without timings", untimed)
    return found


def _sound(clip: Utterance) -> Path:
    return clip.audio or clip.video


def _sample(clips: Iterable[Utterance]) -> list[Speech]:
    sample, steps = [], 0
    for _, speech in _heard(clips):
        sample.append(speech)
        if (steps := steps + len(speech.cepstra)) > _LEARNT_MINUTES * 60 * STEPS_A_SECOND:
            break
    return sample


def _heard(clips: Iterable[Utterance]) -> Iterator[tuple[str, Speech]]:
    """In a seeded order, with each file decoded once."""
    ordered = sorted(clips, key=lambda each: (rank(each.recording, "alignment"), each.id))
    for path, own in groupby(ordered, _sound):
        try:
            whole = read_audio(path)
        except UserError:
            continue  # stage 2 lists it, with the cause
        if whole is None:
            continue
        for clip in own:
            samples = whole
            if clip.segment:
                frames = frame_range(clip.segment)
                samples = whole[frames.start * SAMPLES_PER_FRAME : frames.stop * SAMPLES_PER_FRAME]
            if samples.any():
                yield clip.id, Speech.of(samples, clip.text)
