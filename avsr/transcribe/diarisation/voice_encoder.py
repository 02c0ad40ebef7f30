"""Speaker embeddings from Resemblyzer's voice encoder, a GE2E model (Wan et al., 2018).

The network is three LSTM layers over a mel power spectrogram. It runs in ONNX Runtime, because
importing torch would take more time and memory than it does.
"""

import hashlib
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from avsr.data.mel import mel_power
from avsr.recognizers.onnx_graph import converted, new_graph, open_session

INSTALL_COMMAND = "pip install --no-deps resemblyzer==0.1.4"
SIZE = 256  # of an embedding, and of each LSTM layer
_BINS = 40
_LEVEL = 10 ** (-30 / 20)  # the RMS level of the training data
_BATCH = 8
_INT64 = 7  # in ONNX's numbering of types

# The checkpoint is a pickle, so it is not opened as one. Its checksum fixes the byte at which each
# block of float32 values starts.
_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_LINEAR_BIAS, _LINEAR_WEIGHT, _LSTM_WEIGHTS, _LSTM_BIASES = 6699, 7731, 269_883, 5_676_603


class VoiceEncoder:
    """Maps speech to a vector of unit length that is similar for the same voice."""

    def __init__(self, checkpoint: bytes) -> None:
        folder = converted(_SHA256, partial(_convert, checkpoint))
        self._session = open_session(folder / "network.onnx")

    def __call__(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """The (clips, 256) embeddings of clips of 16 kHz samples, which last a few seconds each."""
        embeddings = np.zeros((len(clips), SIZE), np.float32)
        order = np.argsort([len(each) for each in clips])
        for batch in np.array_split(order, 1 + len(clips) // _BATCH):
            mels = [mel_spectrogram(clips[at]) for at in batch]
            lengths = np.array([len(each) for each in mels], np.int32)
            padded = np.stack([np.pad(x, [(0, lengths[-1] - len(x)), (0, 0)]) for x in mels], 1)
            embeddings[batch] = self._session.run(None, {"mel": padded, "lengths": lengths})[0]
        return embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9)


def _convert(checkpoint: bytes, folder: Path) -> None:
    def values(start: int, *shape: int) -> np.ndarray:
        return np.ndarray(shape, "<f4", checkpoint, start)

    gates, start = [0, 3, 1, 2], _LSTM_WEIGHTS  # ONNX's order of torch's four gates
    with new_graph(folder / "network.onnx", dict[str, np.ndarray]().__getitem__) as graph:
        x, lengths = graph.input("mel"), graph.input("lengths", np.int32)
        for size, bias in zip(
            (_BINS, SIZE, SIZE), values(_LSTM_BIASES, 3, 2, 4, SIZE), strict=True
        ):
            from_input = values(start, 4, SIZE, size)
            from_state = values(start + from_input.nbytes, 4, SIZE, SIZE)
            start += from_input.nbytes + from_state.nbytes
            weights = (each[gates].reshape(1, 4 * SIZE, -1) for each in (from_input, from_state))
            x = graph.op(
                "LSTM", x, *weights, bias[:, gates].reshape(1, -1), lengths, hidden_size=SIZE
            )
            x = graph.op("Squeeze", x, [1])
        backwards = graph.op("ReverseSequence", x, graph.op("Cast", lengths, to=_INT64))
        last = graph.op("Gather", backwards, np.int64(0))
        linear = values(_LINEAR_WEIGHT, SIZE, SIZE), values(_LINEAR_BIAS, SIZE)
        graph.save({"embeddings": graph.op("Relu", graph.op("Gemm", last, *linear, transB=1))})


@cache
def installed_voice_encoder() -> VoiceEncoder | None:
    """The encoder, or None if the right version of Resemblyzer is not installed.

    Only the package's weights are read, so none of the libraries that it asks for is needed.
    """
    for package in distributions(name="resemblyzer"):
        checkpoint = Path(str(package.locate_file("resemblyzer/pretrained.pt"))).read_bytes()
        if hashlib.sha256(checkpoint).hexdigest() == _SHA256:
            return VoiceEncoder(checkpoint)
    return None


def mel_spectrogram(samples: np.ndarray) -> np.ndarray:
    """The (steps, 40) mel power spectrogram, without a logarithm, at the training data's level."""
    return mel_power(samples * (_LEVEL / (samples.std() + 1e-9)), _BINS, "constant").T
