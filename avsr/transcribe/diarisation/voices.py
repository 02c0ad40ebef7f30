"""Speaker embeddings of phrases, and the evidence that two sets of phrases share a voice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.transcribe.diarisation.voice_encoder import installed_voice_encoder, mel_spectrogram

# The encoder's state needs about this long to settle, so a shorter phrase is repeated.
_SHORTEST, _LONGEST = 1.2, 4.0  # seconds
_HALF_RELIABLE = 0.45  # the seconds of speech whose embedding is half noise
_BETWEEN_SPEAKERS = 0.03  # the variance of the normalised similarity that no averaging removes
_THRESHOLD, _WEIGHT = 0.5, 0.5  # of that similarity, which is 1 for one voice and 0 for two
_MOST_A_SECOND = 3.0  # nats; a short phrase may hold a laugh or two voices, so it proves little
_CEPSTRA = np.arange(1, 25)


@dataclass(frozen=True)
class Voices:
    """A speaker embedding, with the cosine similarities that it gives."""

    embed: Callable[[Sequence[np.ndarray]], np.ndarray]
    different: float  # the mean for two people
    margin: float  # how much higher it is for long phrases of one person
    deviation: float
    is_built_in: bool = False

    def statistics(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """A row for each clip of samples. The sum of several rows describes those clips together.

        The columns are the seconds of sound, their reliability, and their embedding; the last two
        are weighted by the first.
        """
        seconds = np.array([min(len(x) / SAMPLE_RATE, _LONGEST) * x.any() for x in clips])
        sizes = (SAMPLE_RATE * seconds.clip(min=_SHORTEST)).astype(int)
        embeddings = self.embed([np.resize(x, size) for x, size in zip(clips, sizes, strict=True)])
        reliability = np.sqrt(1.2 * seconds / (seconds + _HALF_RELIABLE))
        rows = np.column_stack([np.ones(len(clips)), reliability, embeddings]) * seconds[:, None]
        return rows.astype(np.float32)

    def same_voice(self, one: np.ndarray, other: np.ndarray, paired: bool = False) -> np.ndarray:
        """The log likelihood ratio for each row of `one` and each of `other`; 0 without sound.

        With `paired`, each row is compared only with the row of the same number.
        """
        (seconds, means), (other_seconds, other_means) = (
            (x[:, 0], x[:, 1:] / x[:, :1].clip(min=1e-3)) for x in (one, other)
        )
        subscripts = "id,id->i" if paired else "id,jd->ij"
        cosine = np.einsum(subscripts, means[:, 1:], other_means[:, 1:])
        margin = self.margin * np.einsum(subscripts, means[:, :1], other_means[:, :1]) + 1e-6
        seconds = seconds if paired else seconds[:, None]
        spread = sum(0.5 / np.maximum(x / _SHORTEST, 1) for x in (seconds, other_seconds))
        variance = _BETWEEN_SPEAKERS + spread * (self.deviation / margin) ** 2
        ratio = _WEIGHT * ((cosine - self.different) / margin - _THRESHOLD) / variance
        shorter = np.minimum(seconds, other_seconds).clip(min=0)
        # Much speech on both sides must outweigh chance evidence from the pauses and the faces.
        ratio *= np.sqrt(shorter / _LONGEST).clip(1, 3)
        return ratio.clip(-_MOST_A_SECOND * shorter, _MOST_A_SECOND * shorter)


def best_voices() -> Voices:
    """The neural voice encoder if it is installed, and otherwise mean cepstra."""
    if encoder := installed_voice_encoder():
        return Voices(encoder, 0.5, 0.26, 0.055)
    return Voices(_mean_cepstra, 0.52, 0.3, 0.15, is_built_in=True)


def _mean_cepstra(clips: Sequence[np.ndarray]) -> np.ndarray:
    """The liftered MFCCs of each clip's loud frames, averaged and scaled to unit length."""
    means = []
    for clip in clips:
        mel = mel_spectrogram(clip)
        loud = mel[mel.sum(1) >= 0.03 * np.percentile(mel.sum(1), 90)]
        spectrum = np.log(loud + 1e-4 * loud.mean() + 1e-20).mean(0)
        angles = np.outer(_CEPSTRA, np.arange(len(spectrum)) + 0.5) * np.pi / len(spectrum)
        means.append(np.cos(angles) @ spectrum * _CEPSTRA**0.8)
    return np.array(means) / (np.linalg.norm(means, axis=1, keepdims=True) + 1e-9)
