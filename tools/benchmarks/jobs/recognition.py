"""From crops and sound to timed words, by each family of models and kind of search.

The peer named as a config is given `recognise CLIPS FRAMES BEAM TOKENS`.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import torch

from avsr.recognizers.int8 import has_int8_kernels
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.optimise import inference_precision
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import multiplying
from tools.benchmarks.networks import MOST_TOKENS, Network
from tools.benchmarks.table import Row
from tools.benchmarks.timing import steady


class _Case(NamedTuple):
    clips: int
    frames: int
    beam: int | None = None  # the config's own
    against_a_peer: bool = False


_SMALL = {
    "compact": [_Case(1, 75), _Case(32, 75)],
    "lipnet_grid": [_Case(16, 75, 8)],
    "hlr_net_grid": [_Case(8, 75)],
    "resnet_conformer_small": [_Case(16, 75)],
    "transducer": [_Case(16, 75)],
    "fusionnet_small": [_Case(32, 29)],
    "alsos_resnet_small": [_Case(32, 29)],
    "landmarks_concat_small": [_Case(32, 29)],
    "dctcn_small": [_Case(32, 29)],
}
_LARGE = {
    "tm_seq2seq": [_Case(1, 75)],
    "mstcn": [_Case(8, 29, against_a_peer=True)],
    "auto_avsr_video": [_Case(1, 100, 40, against_a_peer=True), _Case(1, 600, 40)],
}
_CPU = torch.device("cpu")
_PRECISIONS = {"fp32": "float32", "bf16": "bfloat16", "int8": "int8"}


def rows(bench: Bench) -> Iterator[Row]:
    for configs in bench.sizes(_SMALL, _LARGE):
        for name, cases in configs.items():
            yield from _rows_of(Network(name, bench.seed), cases, bench)


def _rows_of(network: Network, cases: list[_Case], bench: Bench) -> Iterator[Row]:
    saved, own, peer = network.saved(), network.config.search, cache(bench.peer)
    parameters = sum(weight.numel() for weight in saved.model.parameters())
    for clips, frames, beam, against_a_peer in cases:
        examples, beam = network.clips([frames] * clips), beam or own.beam
        precisions = {inference_precision(own.precision, _CPU, parameters)}
        if against_a_peer:  # a peer works in float32, and a CPU without bfloat16 would use int8
            precisions |= {"fp32", "int8"} if has_int8_kernels(_CPU) else {"fp32"}
        for precision in (each for each in _PRECISIONS if each in precisions):
            changes = {"beam": beam, "precision": precision}
            changes |= {"max_tokens": MOST_TOKENS} if beam > 1 else {}
            recognizer = NeuralRecognizer(saved, own.model_copy(update=changes), _CPU)
            timing = steady(partial(recognizer.recognize, examples, network.views[-1]))
            search = f"{recognizer.method.name}{f', beam {beam}' * (beam > 1)}"
            size = f"{clips} x {frames} frames, {search}, {_PRECISIONS[precision]}"
            task = network.name, "recognise", clips, frames, beam, MOST_TOKENS
            beside = (against_a_peer and peer(*task)) or multiplying(
                clips * network.macs(frames), precision == "bf16"
            )
            yield Row(f"Recognition, `{network.name}`", size, timing, beside)
