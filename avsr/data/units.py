"""Frame-level targets for self-supervised pretraining: k-means clusters of MFCCs, as in HuBERT."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist

from avsr.data.audio_input import AudioInput
from avsr.data.batch import collate_streams
from avsr.data.config import AudioConfig
from avsr.data.example import Example, ExampleStore
from avsr.data.table import id_list
from avsr.data.utterances import Utterances
from avsr.errors import UserError

_CEPSTRA = 13
_FITTED_CLIPS = 1000


class AcousticUnits(Mapping[str, np.ndarray]):
    """Maps an utterance id to its audio's cluster ids, one for each video frame, on request.

    The `count` clusters are fitted to a sample of `train` only.
    """

    def __init__(self, store: ExampleStore, train: Utterances, count: int, seed: int) -> None:
        from sklearn.cluster import MiniBatchKMeans

        self._store, self._audio = store, AudioInput(AudioConfig(bins=40))
        with_audio = train.ids[store.has("audio", train.ids)]
        sample = [
            self._cepstra(key)
            for key in id_list(with_audio[:: 1 + len(with_audio) // _FITTED_CLIPS])
        ]
        if sum(map(len, sample)) < count:
            raise UserError(
                f"too little sound for {count} units; add clips with sound, or lower units"
            )
        frames = np.vstack(sample)
        # Divide by the square root of the deviation, or energy (c0) would dominate the clusters.
        self._scale = (frames.std(0) + 1e-3) ** -0.5
        clusters = MiniBatchKMeans(count, n_init=1, random_state=seed).fit(frames * self._scale)
        self._centres = clusters.cluster_centers_

    def _cepstra(self, key: str) -> np.ndarray:
        """(video frames, 26): 13 mean-normalised MFCCs and their deltas."""
        clip = Example(key, {"audio": self._store.sound(key)})
        log_mel = self._audio.features(collate_streams([clip], ["audio"])["audio"])
        frames = dct(log_mel[0].numpy(), norm="ortho")[..., :_CEPSTRA].mean(1)
        frames = np.pad(frames - frames.mean(0), [(1, 1), (0, 0)], "edge")
        return np.hstack([frames[1:-1], frames[2:] - frames[:-2]])

    def __getitem__(self, key: str) -> np.ndarray:
        # Not scikit-learn's `predict`, whose threads can hang a forked loader worker.
        return cdist(self._cepstra(key) * self._scale, self._centres, "sqeuclidean").argmin(1)

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.sounds)

    def __len__(self) -> int:
        return len(self._store.sounds)
