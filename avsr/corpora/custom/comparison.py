"""Comparing the contents of a corpus's videos, to find copied clips and matching faces."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.copies import Copy, find_copies, spans_to_compare
from avsr.corpora.custom.fingerprints import read_fingerprints
from avsr.corpora.custom.speaker_faces import SpeakerFaces, guessed_speakers, sample_clips
from avsr.corpora.demo.script import CAST
from avsr.corpora.synthetic import has_drawn_clips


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
    return speakers <= {each.name for each in CAST} and has_drawn_clips(
        each.utterance.video for each in entries
    )
