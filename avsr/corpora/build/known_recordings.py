"""Recognising, by its audio, a video from which the corpus already has clips.

File names and dates are unreliable, and the earlier video may no longer exist. So the new video is
compared with the corpus's clips, at the times from which they were cut. Stage 0 has the different
task of finding copies among clips whose times are unknown (`custom.copies`).
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.corpora.build.audio_spans import read_audio_spans
from avsr.corpora.build.history import ListedClip
from avsr.errors import UserError
from avsr.media.source import FileSource

# The correlation of two waveforms. It is near 1 for a re-encoded copy, and near 0 for other speech.
_SAME_SOUND = 0.8


class RecordingMatcher:
    """Matches videos against the clips in the folder `corpus`."""

    def __init__(self, corpus: Path) -> None:
        self._corpus = corpus
        self._samples: dict[str, list[tuple[range, np.ndarray]]] = {}

    def original_of(
        self, video: FileSource, recordings: Mapping[str, Sequence[ListedClip]]
    ) -> str | None:
        """Return the recording whose first, middle and last clips all match `video`, or None."""
        for name in recordings.keys() - self._samples.keys():
            self._samples[name] = self._read_samples(recordings[name])
        samples = [(name, *each) for name in recordings for each in self._samples[name]]
        samples.sort(key=lambda each: each[1].start)
        sounds = read_audio_spans(video, [frames for _, frames, _ in samples])
        different = {
            name
            for (name, _, sample), sound in zip(samples, sounds, strict=True)
            if _correlation(sample, sound) < _SAME_SOUND
        }
        return next((name for name, _, _ in samples if name not in different), None)

    def _read_samples(self, clips: Sequence[ListedClip]) -> list[tuple[range, np.ndarray]]:
        """The middle second of up to three clips: its frames in the recording, and its sound."""
        present = [each for each in clips if (self._corpus / each.path).exists()]
        present.sort(key=lambda each: each.frames)
        samples = []
        for at in {0, len(present) // 2, len(present) - 1} if present else ():
            start, stop = present[at].frames
            margin = max(0, (stop - start - FPS) // 2)
            with suppress(UserError):  # a damaged clip is no evidence
                source = FileSource(self._corpus / present[at].path)
                [sound] = read_audio_spans(source, [range(margin, stop - start - margin)])
                samples.append((range(start + margin, stop - margin), sound))
        return samples


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
