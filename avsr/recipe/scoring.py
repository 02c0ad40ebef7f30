"""Scoring one decoded test set against its references."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from avsr.data.manifest import Manifest
from avsr.data.segments import read_segments
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.files import read_text
from avsr.recipe.layout import Decoding, Layout
from avsr.score.bootstrap import RateCounts, sum_by_unit
from avsr.score.counts import count, count_character_errors, count_word_errors, label_of, words_of
from avsr.score.files import Transcripts, read_transcripts
from avsr.score.results import AccuracyWithFailures, MissingFace, ScoresWithFailures
from avsr.score.scores import TOPS, accuracy, hits, score

Rows = Sequence[int]  # indices into the sorted utterance ids


@dataclass(frozen=True)
class DecodedSet:
    """The hypotheses in `folder` and the references in the data directory `test_set`."""

    folder: Path
    decoding: Decoding
    test_set: Path
    manifest: Manifest

    @classmethod
    def of(
        cls, layout: Layout, manifest: Manifest, folder: Path, decoding: Decoding
    ) -> "DecodedSet":
        return cls(folder, decoding, layout.test_set(decoding.split, decoding.protocol), manifest)

    @property
    def files(self) -> list[Path]:
        """Every file that the scores depend on."""
        own = [self.folder / name for name in ("decoding.json", "text", "failed", "nbest")]
        return own + [self.test_set / name for name in ("text", "utt2spk", "segments")]

    @cached_property
    def transcripts(self) -> Transcripts:
        return read_transcripts(self.test_set / "text", self.folder / "text")

    @cached_property
    def failed(self) -> dict[str, str]:
        return read_table(self.folder / "failed")

    @cached_property
    def speakers(self) -> dict[str, list[int]]:
        """The rows of each speaker, with speakers in natural order (s2 before s10)."""
        speaker_of, rows = read_table(self.test_set / "utt2spk"), defaultdict(list)
        for row, key in enumerate(self.transcripts.ids):
            if key not in speaker_of:
                raise UserError(f"{self.test_set / 'utt2spk'}: no speaker for '{key}'; add one")
            rows[speaker_of[key]].append(row)
        return {name: rows[name] for name in sorted(rows, key=lambda name: (len(name), name))}

    @property
    def rows(self) -> Rows:
        return range(len(self.transcripts.ids))

    def scores(self, rows: Rows) -> ScoresWithFailures | AccuracyWithFailures:
        """The error rates of these rows or, for isolated words, their accuracy."""
        failed = sum(self.transcripts.ids[row] in self.failed for row in rows)
        if self.manifest.task == "words":
            scores = accuracy(self._hits[rows], self._recordings[rows])
            return AccuracyWithFailures(**vars(scores), failed=failed)
        return ScoresWithFailures(
            **vars(score(self._counts[rows], self.manifest.unspaced)), failed=failed
        )

    def rate_counts(self, rows: Rows) -> RateCounts:
        """The counts that the bootstrap resamples.

        They are the errors in each utterance or, for isolated words, the correct clips of each
        recording.
        """
        if words := self.manifest.task == "words":
            right = self._hits[rows, 0]
            sums = sum_by_unit(
                np.column_stack([right, np.ones_like(right)]), self._recordings[rows]
            )
        else:
            sums = self._errors(rows)
        return RateCounts(sums[:, 0], sums[:, 1], more_is_better=words)

    def missing_face(self, found: Mapping[str, np.ndarray]) -> tuple[MissingFace, ...]:
        """Count each clip's faceless frames and errors. `found` flags the frames with a face."""
        ids = self.transcripts.ids
        rows = [row for row, key in enumerate(ids) if key in found]
        return tuple(
            MissingFace(ids[row], len(found[ids[row]]), int((found[ids[row]] == 0).sum()), *counts)
            for row, counts in zip(rows, self._errors(rows).tolist(), strict=True)
        )

    def _errors(self, rows: Rows) -> np.ndarray:
        """(rows, 2): each clip's errors and reference length, in words (characters for CER)."""
        if self.manifest.task == "words":
            return np.column_stack([1 - self._hits[rows, 0], np.ones(len(rows), int)])
        _, references, hypotheses = self.transcripts
        errors = count_character_errors if self.manifest.unspaced else count_word_errors
        return errors([references[row] for row in rows], [hypotheses[row] for row in rows])

    @cached_property
    def _counts(self) -> np.ndarray:
        return count(
            self.transcripts.references, self.transcripts.hypotheses, self.manifest.unspaced
        )

    @cached_property
    def _hits(self) -> np.ndarray:
        """For each clip and each k of top-k accuracy, whether its word is among the k best."""
        ids, references, hypotheses = self.transcripts
        ranked = _read_nbest(self.folder / "nbest") if self.decoding.ranks_words else {}
        nbest = [
            [label_of(best), *ranked.get(key, [])[1:]] if best else []
            for key, best in zip(ids, hypotheses, strict=True)
        ]
        tops = TOPS if self.decoding.ranks_words else TOPS[:1]
        return hits(list(map(label_of, references)), nbest, tops)

    @cached_property
    def _recordings(self) -> np.ndarray:
        """A number for the recording that each clip was cut from."""
        segments = read_segments(self.test_set)
        names = [x.recording if (x := segments.get(key)) else key for key in self.transcripts.ids]
        return np.unique(names, return_inverse=True)[1]


def _read_nbest(path: Path) -> dict[str, list[str]]:
    """Read each clip's labels, best first, from lines of the form `id rank score label`."""
    ranked: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := words_of(line):
            if len(fields) < 3 or fields[1] != str(len(ranked[fields[0]]) + 1):
                raise UserError(f"{path}:{number}: damaged; delete its folder and run stage 4")
            ranked[fields[0]].append(" ".join(fields[3:]))
    return dict(ranked)
