"""Frame-level targets for self-supervised pretraining: k-means clusters, as in AV-HuBERT.

The first iteration clusters MFCCs, and each later one a layer of the previous iteration's model.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from scipy.fft import dct

from avsr.data.audio_input import log_mel
from avsr.data.batch import collate_streams
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.streams import View
from avsr.data.utterances import Utterances
from avsr.errors import UserError, suggest
from avsr.files import replacing
from avsr.io.outputs import discard_file
from avsr.models.model import Model

Features = Callable[[ExampleStore, Utterance], np.ndarray]  # a clip's (frames, width) features
Units = dict[str, np.ndarray]  # each frame's cluster id, by utterance id

_CEPSTRA = 13
_FITTED_CLIPS = 1000


def cluster_frames(
    store: ExampleStore,
    train: Utterances,
    dev: Utterances,
    features: Features,
    count: int,
    seed: int,
) -> Units:
    """Fit `count` clusters to a sample of `train`, and label every clip that has sound."""
    from sklearn.cluster import MiniBatchKMeans

    train, dev = (each[store.has("audio", each.ids)] for each in (train, dev))
    rows = range(0, len(train), 1 + len(train) // _FITTED_CLIPS)
    sample = [features(store, train[row]) for row in rows]
    if sum(map(len, sample)) < count:
        raise UserError(f"too little sound for {count} units; add clips with sound, or lower units")
    frames = np.vstack(sample)
    # Divide by the square root of the deviation, or energy (c0) would dominate clusters of MFCCs.
    scale = (frames.std(0) + 1e-3) ** -0.5
    clusters = MiniBatchKMeans(count, n_init=1, random_state=seed).fit(frames * scale)
    dtype = np.min_scalar_type(-max(count, 2**8))
    return {
        each.id: clusters.predict(features(store, each) * scale).astype(dtype)
        for each in train + dev
    }


@contextmanager
def stored_units(path: Path, cluster: Callable[[], Units]) -> Iterator[Units]:
    """Give the units in the file `path`, which is first written from `cluster` if it is missing.

    All processes of a training run, and any run that resumes it, thus have the same targets and
    compute them only once. The file is deleted when the block ends without an error.
    """
    lock = path.with_suffix(".lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if not path.exists():
            units = cluster()
            ends = np.cumsum([len(each) for each in units.values()])
            with replacing(path) as draft, draft.open("wb") as file:
                np.savez(file, ids=list(units), ends=ends, units=np.concatenate([*units.values()]))
        with np.load(path) as stored:
            clips = np.split(stored["units"], stored["ends"][:-1])
            units = dict(zip(stored["ids"].tolist(), clips, strict=True))
    yield units
    discard_file(lock)
    discard_file(path)


def cepstra(store: ExampleStore, clip: Utterance) -> np.ndarray:
    """(frames, 26): 13 mean-normalised MFCCs and their deltas."""
    example = Example(clip.id, {"audio": store.sound(clip.id)})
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
    def features(store: ExampleStore, clip: Utterance) -> np.ndarray:
        streams = collate_streams([store.load(clip)], model.streams)
        encoded = model({key: stream.to(device) for key, stream in streams.items()}, [view])
        return encoded[name].x[0].cpu().numpy()

    return features
