"""Comparing the contents of a corpus's videos, to find copied clips and matching faces.

Faces are compared so that a training speaker under a second name is not scored as unseen.
An `Entry` is a clip, a `Span` is a range of frames in a file, and a `Fingerprint` holds a span's
motion, audio and face embeddings.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile, zip_longest
from pathlib import Path
from typing import Self

import numpy as np

from avsr.corpora.custom.collection import UNKNOWN, Entry
from avsr.corpora.custom.copies import Copy, find_copies, spans_to_compare
from avsr.corpora.custom.fingerprints import Fingerprint, Span, read_fingerprints
from avsr.corpora.custom.folder_names import NUMBERED_SPEAKER
from avsr.corpora.demo.script import CAST
from avsr.corpora.protocols import rank
from avsr.corpora.synthetic import has_synthetic_clips

# Distances between face embeddings; docs/splits.md has the error rates. Faces between the two
# thresholds count as different people only if the user has named both speakers.
SAME_FACE, SIMILAR_FACE = 0.31, 0.38

_SAMPLED_CLIPS = 2000  # in total; divided among the speakers, within the limits below
_MIN_CLIPS, _MAX_CLIPS = 2, 12  # of each named speaker


def sample_clips(entries: Sequence[Entry]) -> dict[str, list[Span]]:
    """Choose the clips whose faces represent each speaker: from many files, and early in each.

    Clips with no named speaker may each show another person, so many more of them are taken.
    """
    if len({each.utterance.speaker for each in entries}) < 2:
        return {}
    files: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for each in entries:
        if each.seconds and not each.utterance.cropped:
            files[each.utterance.speaker][each.utterance.recording].append(Span.of(each))
    quota = min(max(_SAMPLED_CLIPS // max(len(files), 1), _MIN_CLIPS), _MAX_CLIPS)
    sample = {}
    for speaker, own in files.items():
        shuffled = sorted(own, key=lambda recording: rank(recording, "faces"))
        interleaved = zip_longest(*(sorted(own[x], key=lambda span: span.first) for x in shuffled))
        spans = filter(None, chain.from_iterable(islice(interleaved, _MAX_CLIPS)))
        sample[speaker] = list(islice(spans, _SAMPLED_CLIPS if speaker == UNKNOWN else quota))
    return sample


def guessed_speakers(entries: Iterable[Entry]) -> set[str]:
    """Return the speakers who are named only by a folder, which could also be a day or a camera."""
    from_folders = {each.utterance.speaker for each in entries if each.clip.speaker_from_folder}
    return {name for name in from_folders if not NUMBERED_SPEAKER.fullmatch(name)}


class SpeakerFaces:
    """The embeddings of all faces in each speaker's sampled clips, whether speaking or not."""

    def __init__(self, embeddings: Mapping[str, np.ndarray], guessed: Collection[str] = ()) -> None:
        """`embeddings` is (faces, dim) by speaker; `guessed` is from `guessed_speakers`."""
        self._own, self._guessed = embeddings, {UNKNOWN, *guessed}
        self._owners = [speaker for speaker, own in embeddings.items() for _ in own]
        self._all = np.vstack(list(embeddings.values()), dtype="f4") if embeddings else np.zeros(0)

    @classmethod
    def of(
        cls,
        sample: Mapping[str, list[Span]],
        fingerprints: Mapping[Span, Fingerprint],
        guessed: Collection[str],
    ) -> Self:
        """Gather the face embeddings from the fingerprints of each speaker's `sample`."""
        embeddings = {}
        for speaker, spans in sample.items():
            if found := [fingerprints[x] for x in spans if fingerprints[x].embeddings.size]:
                embeddings[speaker] = np.vstack([x.embeddings.reshape(*x.faces, -1) for x in found])
        return cls(embeddings, guessed)

    def __contains__(self, speaker: str) -> bool:
        """Whether a face was found in this speaker's clips."""
        return speaker in self._own

    def nearest(self, speaker: str) -> Iterator[tuple[str, float]]:
        """The other speakers, each with the distance between the closest faces, nearest first."""
        if speaker not in self:
            return
        from avsr.face.identity import embedding_distance

        own, yielded = self._own[speaker].astype(np.float32), {speaker}
        for row in (-(self._all @ own.T).max(1)).argsort(kind="stable").tolist():
            if (other := self._owners[row]) not in yielded:
                yielded.add(other)
                yield other, embedding_distance(list(own), [self._all[row]])

    def lookalikes(self, speaker: str, among: Container[str]) -> Iterator[str]:
        """The speakers of `among` who may be the same person, nearest first."""
        for other, distance in self.similar(speaker, among):
            if distance < SAME_FACE or not self._guessed.isdisjoint((speaker, other)):
                yield other

    def similar(self, speaker: str, among: Container[str]) -> Iterator[tuple[str, float]]:
        """The speakers of `among` within `SIMILAR_FACE` of this one, with their distances."""
        near = takewhile(lambda each: each[1] < SIMILAR_FACE, self.nearest(speaker))
        return (each for each in near if each[0] in among)


@dataclass(frozen=True)
class Comparison:
    """The pairs of clips that are copies, and the face embeddings of each speaker."""

    copies: Sequence[Copy] = ()
    faces: SpeakerFaces = field(default_factory=lambda: SpeakerFaces({}))


def compare(
    entries: Sequence[Entry],
    cache: Path | None,
    jobs: int | None,
    trust_folders: bool = False,
    with_faces: bool = True,
) -> Comparison:
    """Find the copies among `entries`, and their speakers' faces. Each video is decoded once.

    With `trust_folders`, the user has confirmed that the folders' names are those of speakers.
    """
    sample = sample_clips(entries) if with_faces and not _is_demo(entries) else {}
    with_embeddings = set(chain(*sample.values()))
    fingerprints = read_fingerprints(spans_to_compare(entries), with_embeddings, cache, jobs)
    faces = SpeakerFaces.of(
        sample, fingerprints, () if trust_folders else guessed_speakers(entries)
    )
    return Comparison(find_copies(entries, fingerprints), faces)


def _is_demo(entries: Sequence[Entry]) -> bool:
    """Whether this is the demo corpus, whose cartoon faces are too alike to be told apart."""
    speakers = {each.utterance.speaker for each in entries}
    return speakers <= {each.name for each in CAST} and has_synthetic_clips(
        each.utterance.video for each in entries
    )
