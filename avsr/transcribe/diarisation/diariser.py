"""Decides who said each word of a recording, once all of it has been read.

Pictures and sound are not kept. They are reduced, about 20 s at a time, to a speaker embedding for
each phrase, an embedding for each face, and the evidence that a face's lips say a phrase.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from avsr.clock import FPS
from avsr.console import log
from avsr.face import synchrony
from avsr.recognizers.base import Segment
from avsr.search.word_times import between_pauses, ends_sentence
from avsr.transcribe.diarisation.clustering import IMPOSSIBLE, Evidence, find_people
from avsr.transcribe.diarisation.faces import Faces
from avsr.transcribe.diarisation.lips import LAGS, at_likely_lag, frame_evidence
from avsr.transcribe.diarisation.phrases import Phrase, split_into_phrases
from avsr.transcribe.diarisation.voice_encoder import INSTALL_COMMAND
from avsr.transcribe.diarisation.voices import best_voices
from avsr.transcribe.transcript import OFF_SCREEN, Stretch, Unread

_BUFFER_FRAMES = 20 * FPS
_READ_FROM_FACE = 100  # the evidence that words which were read from a face's lips are its own
_SURE = 0.8  # a speaker of lower probability is marked as uncertain


class Diarisation(NamedTuple):
    speech: list[Segment | Unread]  # with their final speakers
    faces: dict[int, int]  # the final number for each of the tracker's


class Diariser:
    """Is given a recording's stretches in order, and then relabels their speech."""

    def __init__(self) -> None:
        self._buffer: list[Stretch] = []
        self._phrases: list[Phrase] = []
        self._faces, self._voices = Faces(), best_voices()
        self._voice_rows: list[np.ndarray] = []
        self._lips: dict[tuple[int, int], np.ndarray] = {}  # (lags,) for a phrase and a face

    def add(self, stretch: Stretch) -> None:
        self._buffer.append(stretch)
        if stretch.end - self._buffer[0].start >= _BUFFER_FRAMES:
            self._reduce_buffer()

    def finish(self, speakers: int | None = None) -> Diarisation:
        """Cluster the whole recording. `speakers` is the number of people who speak, if known."""
        self._reduce_buffer()
        people, confidence = find_people(self._evidence(), speakers)
        spoken, seen = (x.tolist() for x in np.split(people, [len(self._phrases)]))
        numbers = {person: at for at, person in enumerate(dict.fromkeys(seen), 1)}
        labels = {person: str(number) for person, number in numbers.items()}
        # Voices that said words are numbered first, since a voice with none may be only noise.
        with_words = [x for x, phrase in zip(spoken, self._phrases, strict=True) if phrase.words]
        unseen = dict.fromkeys(x for x in [*with_words, *spoken] if x not in numbers)
        for at, person in enumerate(unseen, 1):
            labels[person] = OFF_SCREEN if at == 1 else f"{OFF_SCREEN} {at}"
        if self._voices.is_built_in and len(labels) > 1 and any(map(np.any, self._voice_rows)):
            log.warning(
                "voices were told apart by their spectra alone; for better speaker labels, run: %s",
                INSTALL_COMMAND,
            )
        speech = _regrouped(self._phrases, [labels[each] for each in spoken], confidence)
        faces = dict(zip(self._faces.first_seen, map(numbers.__getitem__, seen), strict=True))
        return Diarisation(list(speech), faces)

    def _reduce_buffer(self) -> None:
        stretches, self._buffer = self._buffer, []
        scenes = [scene for each in stretches for scene in each.scenes]
        self._faces.add(scenes)
        if not (speech := [x for each in stretches for x in each.in_order]):
            return
        first, sound = scenes[0].frame, np.concatenate([each.sound for each in stretches])
        voicing = synchrony.voicing(synchrony.loudness(sound.ravel()))
        cuts = [scene.frame for scene in scenes if scene.cut]
        phrases = list(split_into_phrases(speech, cuts, voicing, first))
        if self._phrases:  # the buffer may have ended in the middle of a sentence
            around = [self._phrases[-1].source, speech[0]]
            across = split_into_phrases(around, [], np.zeros(0), first)
            change = next(each.change for each in across if each.source is speech[0])
            phrases[0] = replace(phrases[0], change=change)
        rows = [slice(*(max(frame - first, 0) for frame in each.frames)) for each in phrases]
        self._voice_rows.append(self._voices.statistics([sound[x].ravel() for x in rows]))
        evidence = frame_evidence(scenes, sound.ravel())
        for at, (phrase, own) in enumerate(zip(phrases, rows, strict=True), len(self._phrases)):
            for face in {face for scene in scenes[own] for face in scene.faces}:
                self._lips[at, face] = evidence[face][:, own].sum(1)
            if isinstance(source := phrase.source, Segment) and "v" in source.streams:
                self._lips[at, int(source.speaker)] = np.full(len(LAGS), _READ_FROM_FACE)
        self._phrases += phrases

    def _evidence(self) -> Evidence:
        count, faces = len(self._phrases), self._faces
        item = {face: at for at, face in enumerate(faces.first_seen, count)}
        pairs = [(phrase, item[face]) for phrase, face in self._lips]
        lips = at_likely_lag(np.array(list(self._lips.values())), np.array([x for x, _ in pairs]))
        pairs += [(item[one], item[other]) for one, other in faces.together]
        values = np.append(lips, [IMPOSSIBLE] * len(faces.together))
        links = csr_array((values, np.array(pairs, int).reshape(-1, 2).T), (count + len(item),) * 2)
        voice = np.concatenate(self._voice_rows or [np.zeros((0, 3), np.float32)])
        return Evidence(
            np.array([each.change for each in self._phrases]),
            np.array([*(each.frames[0] for each in self._phrases), *faces.first_seen.values()]),
            links + links.T,
            np.pad(voice, [(0, len(item)), (0, 0)]),
            np.pad(faces.statistics(), [(count, 0), (0, 0)]),
            self._voices,
            faces.same_face,
        )


def _regrouped(
    phrases: Sequence[Phrase], speakers: Sequence[str], confidence: np.ndarray
) -> Iterator[Segment | Unread]:
    """Join the phrases into segments again, now with a break at each change of speaker."""
    groups = np.cumsum(
        [
            not at or speakers[at - 1] != speakers[at] or not _continues(phrases[at - 1], each)
            for at, each in enumerate(phrases)
        ]
    )
    for _, group in groupby(range(len(phrases)), groups.__getitem__):
        members = list(group)
        source, speaker = phrases[members[0]].source, speakers[members[0]]
        if isinstance(source, Unread):
            yield replace(source, speaker=speaker)
            continue
        lengths = [len(phrases[at].words) for at in members]
        doubts = [getattr(phrases[at].source, "uncertain", False) for at in members]
        words = [word for at in members for word in phrases[at].words]
        segment = Segment.of(words, source.streams, bool(np.average(doubts, None, lengths) >= 0.5))
        probability = round(float(np.average(confidence[members], None, lengths)), 3)
        yield replace(
            segment,
            speaker=speaker,
            speaker_confidence=probability,
            speaker_uncertain=probability < _SURE,
        )


def _continues(before: Phrase, after: Phrase) -> bool:
    """Whether two phrases were one segment, or a sentence that a false change of speaker broke."""
    one, other = before.source, after.source
    if isinstance(one, Unread) or isinstance(other, Unread):
        return False
    last, first = before.words[-1], after.words[0]
    return one is other or (
        one.speaker != other.speaker
        and one.streams == other.streams == "a"
        and not ends_sentence(last.word)
        and len(between_pauses([last, first])) == 1
    )
