"""Replacement `forward` methods for modules that `torch.export` cannot trace with dynamic shapes.

Each computes what the original does in evaluation mode, but with no Python loop over clips or
frames. They are swapped into a copy of the network, so that the models need no code for export.
"""

import copy
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.multi_grained import ConvLSTM
from avsr.models.frontends.pretrained import CONTEXT, WINDOW, PretrainedFrontend
from avsr.models.frontends.resnet1d import ResNet1D
from avsr.models.frontends.stcnn import STCNN
from avsr.models.heads.cascaded_ctc import CascadedCTC
from avsr.models.packing import Packing


def exportable_copy(network: nn.Module) -> nn.Module:
    """A copy in evaluation mode that has the replacements, and does not split long inputs."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for module in network.modules():
        for kind, forward in _FORWARDS.items():
            if isinstance(module, kind):
                module.forward = forward.__get__(module)
        for size in ("chunk_frames", "context_frames"):
            if hasattr(module, size):
                setattr(module, size, None)
    return network


def _recurrent(rnn: Any, x: Tensor) -> tuple[Tensor, None]:
    """One batch-first layer in one direction, as ONNX's own LSTM or GRU operator."""
    is_lstm, size = isinstance(rnn, nn.LSTM), rnn.hidden_size
    order = [0, 3, 1, 2] if is_lstm else [1, 0, 2]  # ONNX has the gates in another order

    def reordered(weight: Tensor) -> Tensor:
        return weight.unflatten(0, (-1, size))[order].flatten(0, 1)[None]

    by_input, by_state, *biases = map(reordered, rnn.all_weights[0])
    output = torch.onnx.ops.symbolic(
        "LSTM" if is_lstm else "GRU",
        [x.transpose(0, 1), by_input, by_state, torch.cat(biases, 1)],
        {"hidden_size": size} | ({} if is_lstm else {"linear_before_reset": 1}),
        dtype=x.dtype,
        shape=(x.shape[1], 1, x.shape[0], size),
    )
    return output.squeeze(1).transpose(0, 1), None


def _stcnn(frontend: STCNN, stream: Stream) -> Stream:
    """Concatenate the clips in time, with a masked frame between them, and run them as one."""
    pictures = F.pad(stream.x, (0, 0, 0, 0, 0, 0, 0, 1))
    x = frontend.encode_clip(pictures.flatten(0, 1), F.pad(stream.present, (0, 1)).flatten())
    return stream.replace(x.unflatten(0, pictures.shape[:2])[:, :-1])


def _resnet1d(frontend: Any, stream: Stream) -> Stream:
    """Run the whole batch in one pass, with the padding zeroed before each convolution."""
    mask = stream.mask

    def by_frame(x: Tensor) -> Tensor:
        return x.unflatten(3, (mask.shape[1], -1))

    def zeroed(x: Tensor) -> Tensor:
        return (by_frame(x) * mask[:, None, None, :, None]).flatten(3)

    x = zeroed(frontend.stem_activation(frontend.stem(stream.zeroed().flatten(1)[:, None, None])))
    for stage in frontend.stages:
        for block in stage:
            change = block.second(zeroed(block.first_activation(block.first(x))))
            x = zeroed(block.second_activation(change + block.shortcut(x)))
    return stream.replace(stream.replace(by_frame(x).mean((2, 4)).mT).zeroed())


def _pretrained(frontend: PretrainedFrontend, stream: Stream) -> Stream:
    """Encode up to 28 s at once. A longer clip would need windowing, so `index_select` fails."""
    fits = torch.ones(WINDOW - CONTEXT, dtype=torch.bool)
    mask = stream.mask & fits.index_select(0, torch.arange(stream.x.shape[1]))
    x = frontend.encode_window(stream.zeroed().flatten(1), mask)
    return stream.replace(stream.replace(x).zeroed())


def _cascaded_ctc(head: CascadedCTC, stream: Stream) -> Tensor:
    """Run the head's recurrent attention over the frames as a loop inside the ONNX graph."""
    memory, padding, keys = stream.x, ~stream.mask, head.key(stream.x)
    time = torch.arange(memory.shape[1])

    def unfinished(frame: Tensor, *_: Tensor) -> Tensor:
        return (time >= frame).any()

    def step(frame: Tensor, state: Tensor, previous: Tensor, outputs: Tensor) -> tuple[Tensor, ...]:
        log_probs, state, previous = head.step(memory, keys, padding, time - frame, state, previous)
        return (
            frame + 1,
            state,
            previous,
            log_probs[:, None].where((time == frame)[:, None], outputs),
        )

    state = memory.new_zeros(memory.shape[0], head.cell.hidden_size)
    outputs = memory.new_zeros(*padding.shape, head.output.out_features)
    return torch.while_loop(unfinished, step, (time.new_zeros(()), state, state.clone(), outputs))[
        -1
    ]


def _conv_lstm(lstm: ConvLSTM, maps: Tensor, present: Tensor) -> Tensor:
    """Run the recurrence over the frames as a loop inside the ONNX graph."""
    (inputs, start), time = lstm.start(maps), torch.arange(maps.shape[1])

    def unfinished(frame: Tensor, *_: Tensor) -> Tensor:
        return (time >= frame).any()

    def step(frame: Tensor, state: Tensor, outputs: Tensor) -> tuple[Tensor, ...]:
        x, is_present = (each.index_select(1, frame[None])[:, 0] for each in (inputs, present))
        state = lstm.step(x, is_present, state).contiguous()
        output = state[0].mean((2, 3))[:, None]
        return frame + 1, state, output.where((time == frame)[:, None], outputs)

    outputs = maps.new_zeros(*present.shape, start.shape[2])
    return torch.while_loop(unfinished, step, (time.new_zeros(()), start, outputs))[-1]


_FORWARDS: dict[type[nn.Module], Any] = {
    nn.LSTM: _recurrent,
    nn.GRU: _recurrent,
    STCNN: _stcnn,
    ResNet1D: _resnet1d,
    PretrainedFrontend: _pretrained,
    CascadedCTC: _cascaded_ctc,
    ConvLSTM: _conv_lstm,
}


def packing_every_frame() -> AbstractContextManager:
    """Stop `Packing` from dropping padded frames, so that no shape depends on a tensor's values.

    In evaluation mode the results are the same, since batch norm then uses its stored statistics.
    """

    def start(packing: Packing, mask: Tensor) -> None:
        packing.mask, packing.rows = mask, torch.arange(mask.numel())

    def unpack(packing: Packing, x: Tensor, fill: float = 0) -> Tensor:
        return x.unflatten(0, packing.mask.shape).where(packing.mask[..., None], fill)

    return patch.multiple(
        Packing,
        __init__=start,
        indices=property(lambda packing: packing.rows.view_as(packing.mask)),
        pack=lambda _, x: x.flatten(0, 1),
        unpack=unpack,
    )
