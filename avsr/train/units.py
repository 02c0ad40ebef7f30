"""Frame-level targets for self-supervised pretraining: k-means clusters, as in AV-HuBERT.

The first iteration clusters MFCCs, and each later one a layer of the previous iteration's model.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.fft import dct

from avsr.data.audio_input import log_mel
from avsr.data.batch import collate_streams
from avsr.data.example import Example, ExampleStore
from avsr.data.streams import View
from avsr.data.utterances import Utterances
from avsr.errors import UserError, suggest
from avsr.models.model import Model

Features = Callable[[Example], np.ndarray]  # gives a clip's (frames, width) features

_CEPSTRA = 13
_FITTED_CLIPS = 1000


def cluster_frames(
    store: ExampleStore,
    train: Utterances,
    dev: Utterances,
    features: Features,
    count: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each frame's cluster id, by utterance id. Clips without sound are left out.

    The `count` clusters are fitted to a sample of `train` only.
    """
    from sklearn.cluster import MiniBatchKMeans

    train, dev = (each[store.has("audio", each.ids)] for each in (train, dev))
    rows = range(0, len(train), 1 + len(train) // _FITTED_CLIPS)
    sample = [features(store.load(train[row])) for row in rows]
    if sum(map(len, sample)) < count:
        raise UserError(f"too little sound for {count} units; add clips with sound, or lower units")
    frames = np.vstack(sample)
    # Divide by the square root of the deviation, or energy (c0) would dominate clusters of MFCCs.
    scale = (frames.std(0) + 1e-3) ** -0.5
    clusters = MiniBatchKMeans(count, n_init=1, random_state=seed).fit(frames * scale)
    dtype = np.min_scalar_type(-max(count, 2**8))
    return {
        each.id: clusters.predict(features(store.load(each)) * scale).astype(dtype)
        for each in train + dev
    }


def cepstra(example: Example) -> np.ndarray:
    """(frames, 26): 13 mean-normalised MFCCs and their deltas."""
    frames = dct(log_mel(example, 40).numpy(), norm="ortho")[..., :_CEPSTRA].mean(1)
    frames = np.pad(frames - frames.mean(0), [(1, 1), (0, 0)], "edge")
    return np.hstack([frames[1:-1], frames[2:] - frames[:-2]])


def layer_features(model: Model, name: str, view: View, device: torch.device) -> Features:
    """The features that `model` gives at its output `name`, such as "encoder.9"."""
    if name not in model.dims:
        raise UserError(
            f"train.masked_prediction.features: the initial model has no '{name}'; "
            + suggest(name, model.dims)
        )
    model.to(device).eval()

    @torch.no_grad()
    def features(example: Example) -> np.ndarray:
        streams = collate_streams([example], model.streams)
        encoded = model({key: stream.to(device) for key, stream in streams.items()}, [view])
        return encoded[name].x[0].cpu().numpy()

    return features
