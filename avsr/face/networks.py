"""MediaPipe's face networks, as functions of one image that remember nothing."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from string import Template
from tempfile import TemporaryFile
from threading import Lock
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from avsr.errors import SetupError
from avsr.media.libraries import require

SIDE = 192  # of the square images that the networks read
# A logit. Whole faces score about 25; at MediaPipe's 0, a mouth is placed on half a face.
_PRESENT = 2.0
_NATIVE_LINE = re.compile(rb"(INFO: Created Tensor|WARNING: All log messages|[IW]\d{4} \d\d:).*\n")
_MESH_FILE = "face_landmark/face_landmark.tflite"  # the last release to hold it is 0.10.21
_STARTING = Lock()
_DRAWING = [f"mediapipe.python.solutions.drawing_{x}" for x in ("styles", "utils")]

_DETECTOR = """
    node {{
        calculator: "FaceDetection{range}RangeCpu"
        input_stream: "IMAGE:image" output_stream: "DETECTIONS:result"
    }}
"""
# The bare network: the FaceMesh solution keeps the last face, and so would join clips. The image
# already has the network's size, so it is only scaled to [0, 1], and not warped again.
_MESH = Template("""
    node {
        calculator: "TensorConverterCalculator"
        input_stream: "IMAGE:image" output_stream: "TENSORS:pixels"
        options { [mediapipe.TensorConverterCalculatorOptions.ext] { zero_center: false } }
    }
    node { calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:ops" }
    node {
        calculator: "InferenceCalculator" input_side_packet: "OP_RESOLVER:ops"
        input_stream: "TENSORS:pixels" output_stream: "TENSORS:tensors"
        options { [mediapipe.InferenceCalculatorOptions.ext] {
            model_path: "mediapipe/modules/face_landmark/$model.tflite"
            delegate { xnnpack { num_threads: 1 } }
        } }
    }
    node {
        calculator: "SplitTensorVectorCalculator"
        input_stream: "tensors" $streams
        options { [mediapipe.SplitVectorCalculatorOptions.ext] { $ranges } }
    }
""")
_FLOATS = Template("""
    node {
        calculator: "TensorsToFloatsCalculator"
        input_stream: "TENSORS:${name}_tensor" output_stream: "FLOATS:$name"
    }
""")
# fmt: off
_LIP_POINTS = [  # of the mesh, that the lip network's first outputs replace
    61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409,
    78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415,
]
# fmt: on


class Detection(NamedTuple):
    centre: np.ndarray
    width: float
    across: tuple[float, float]  # the direction from the left-hand to the right-hand eye


def detect(image: np.ndarray, close_up: bool) -> list[Detection]:
    packets = _graph(_DETECTOR.format(range="Short" if close_up else "Full"), "result").run(image)
    from mediapipe import packet_getter

    faces = []
    for detection in packet_getter.get_proto_list(packets["result"]) if packets else ():
        box = detection.location_data.relative_bounding_box
        one, other = detection.location_data.relative_keypoints[:2]
        centre = SIDE * np.array([box.xmin + box.width / 2, box.ymin + box.height / 2]) - 0.5
        faces.append(Detection(centre, SIDE * box.width, (other.x - one.x, other.y - one.y)))
    return faces


def mesh(image: np.ndarray) -> np.ndarray | None:
    """x, y and depth, (468, 3), of the upright face that fills the middle of `image`, if any."""
    points, logit = _infer(image, "face_landmark", points=0, logit=1)
    return None if logit[0] < _PRESENT else points.reshape(-1, 3) - 0.5


def lip_mesh(image: np.ndarray) -> np.ndarray | None:
    """x and y as in `mesh`, with a closer look at the lips, whose opening that often misses."""
    points, lips, logit = _infer(image, "face_landmark_with_attention", points=0, lips=1, logit=6)
    points = points.reshape(-1, 3)[:, :2]
    points[_LIP_POINTS] = lips.reshape(-1, 2)[: len(_LIP_POINTS)]
    return None if logit[0] < _PRESENT else points - 0.5


def _infer(image: np.ndarray, model: str, **outputs: int) -> list[np.ndarray]:
    """The values of the model's tensors with these numbers."""
    packets = _mesh_graph(model, **outputs).run(image)
    from mediapipe import packet_getter

    return [np.array(packet_getter.get_float_list(packets[name]), float) for name in outputs]


@cache
def _mesh_graph(model: str, **outputs: int) -> "_Graph":
    network = _MESH.substitute(
        model=model,
        streams=" ".join(f'output_stream: "{name}_tensor"' for name in outputs),
        ranges=" ".join(f"ranges {{ begin: {at} end: {at + 1} }}" for at in outputs.values()),
    )
    return _graph(network + "".join(_FLOATS.substitute(name=name) for name in outputs), *outputs)


class _Graph:
    def __init__(self, nodes: str, outputs: tuple[str, ...]) -> None:
        import mediapipe as mp

        mp.resource_util.set_resource_dir(str(Path(mp.__file__).parents[1]))
        head = 'input_stream: "image" executor { type: "ApplicationThreadExecutor" }'
        self._graph = mp.CalculatorGraph(graph_config=head + nodes)
        self._packets: dict[str, Any] = {}
        for name in outputs:
            self._graph.observe_output_stream(name, self._packets.__setitem__)
        self._graph.start_run()
        self._calls = 0
        self._lock = Lock()

    def run(self, image: np.ndarray) -> dict[str, Any]:
        import mediapipe as mp

        packet = mp.packet_creator.create_image_frame(image, image_format=mp.ImageFormat.SRGB)
        with self._lock:
            self._calls += 1
            self._packets.clear()
            self._graph.add_packet_to_input_stream("image", packet.at(self._calls))
            self._graph.wait_until_idle()
            return dict(self._packets)


@cache
def _graph(nodes: str, *outputs: str) -> _Graph:
    with _STARTING:
        _import_mediapipe()
        with _no_native_logs():
            graph = _Graph(nodes, outputs)
            graph.run(np.zeros((SIDE, SIDE, 3), np.uint8))  # some lines come with the first image
    return graph


class _OnFirstUse(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # which tools look for in every module
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)


def _import_mediapipe() -> None:
    """Without its drawing modules, whose Matplotlib takes twice as long as all the rest."""
    put_off = {name: _OnFirstUse(name) for name in _DRAWING if "mediapipe" not in sys.modules}
    sys.modules.update(put_off)
    try:
        require("cv2", "mediapipe")
    finally:
        for name in put_off:
            del sys.modules[name]
    mp = import_module("mediapipe")
    if not Path(str(mp.__file__)).with_name("modules").joinpath(_MESH_FILE).is_file():
        raise SetupError(
            f"mediapipe {mp.__version__} holds no face models; "
            "run: pip install 'mediapipe<=0.10.21'"
        )
    for name, module in put_off.items():
        package, _, own = name.rpartition(".")
        setattr(sys.modules[package], own, module)


@contextmanager
def _no_native_logs() -> Iterator[None]:
    """TFLite and Abseil write straight to descriptor 2, and no setting stops them.

    Whatever other threads write there meanwhile is passed on afterwards.
    """
    with TemporaryFile() as held, open(os.dup(2), "wb") as terminal:  # noqa: PTH123
        try:
            os.dup2(held.fileno(), 2)
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            held.seek(0)
            terminal.write(_NATIVE_LINE.sub(b"", held.read()))
