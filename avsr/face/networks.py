"""MediaPipe's face detector and face mesh, as stateless functions of one image.

The detector is BlazeFace (Bazarevsky et al., 2019). The mesh is that of Kartynnik et al. (2019), or
Attention Mesh (Grishchenko et al., 2020) for refined lips. Every image is (SIDE, SIDE, 3) uint8
RGB, and coordinates are in its pixels.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from string import Template
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from avsr.errors import SetupError
from avsr.media.libraries import require

SIDE = 192  # pixels; the width and height of the networks' input
# Whole faces score about 25. MediaPipe's own threshold of 0 also accepts half a face.
_MIN_FACE_LOGIT = 2.0
_NATIVE_LINE = re.compile(rb"(INFO: Created Tensor|WARNING: All log messages|[IW]\d{4} \d\d:).*\n")
_MESH_FILE = "face_landmark/face_landmark.tflite"  # the last release to hold it is 0.10.21
_STDERR_LOCK = Lock()

_DETECTOR = """
    node {{
        calculator: "FaceDetection{range}RangeCpu"
        input_stream: "IMAGE:image" output_stream: "DETECTIONS:result"
    }}
"""
# This graph runs only the network: MediaPipe's FaceMesh class would track a face from one video
# into the next. The image already has the network's size, so it is only scaled to [0, 1].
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
_LIP_POINTS = [  # the mesh vertices that are overwritten by Attention Mesh's refined lip points
    61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409,
    78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415,
]
# fmt: on


class Detection(NamedTuple):
    """A face that the detector found."""

    centre: np.ndarray
    width: float
    across: tuple[float, float]  # the vector from the eye on the image's left to the other eye


def detect(image: np.ndarray, close_up: bool) -> list[Detection]:
    """The faces in an image. `close_up` selects the short-range model, for very large faces."""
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
    """The (468, 3) x, y and depth of the upright face in the middle of `image`, or None."""
    points, logit = _infer(image, "face_landmark", points=0, logit=1)
    return None if logit[0] < _MIN_FACE_LOGIT else points.reshape(-1, 3) - 0.5


def lip_mesh(image: np.ndarray) -> np.ndarray | None:
    """The (468, 2) x and y from Attention Mesh, which follows lip opening better than `mesh`."""
    points, lips, logit = _infer(image, "face_landmark_with_attention", points=0, lips=1, logit=6)
    points = points.reshape(-1, 3)[:, :2]
    points[_LIP_POINTS] = lips.reshape(-1, 2)[: len(_LIP_POINTS)]
    return None if logit[0] < _MIN_FACE_LOGIT else points - 0.5


def _infer(image: np.ndarray, model: str, **outputs: int) -> list[np.ndarray]:
    """Run a mesh model. `outputs` gives a name and an index for each output tensor to return."""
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
    """A MediaPipe graph that processes one image at a time, in the calling thread."""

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
        """The output packets for one image, by the names of their streams."""
        import mediapipe as mp

        packet = mp.packet_creator.create_image_frame(image, image_format=mp.ImageFormat.SRGB)
        # MediaPipe logs further start-up messages when it processes its first image.
        with self._lock, nullcontext() if self._calls else _no_native_logs():
            self._calls += 1
            self._packets.clear()
            self._graph.add_packet_to_input_stream("image", packet.at(self._calls))
            self._graph.wait_until_idle()
            return dict(self._packets)


@cache
def _graph(nodes: str, *outputs: str) -> _Graph:
    require("cv2", "mediapipe")
    import mediapipe as mp

    if not Path(mp.__file__).with_name("modules").joinpath(_MESH_FILE).is_file():
        raise SetupError(
            f"mediapipe {mp.__version__} holds no face models; "
            "run: pip install 'mediapipe<=0.10.21'"
        )
    with _no_native_logs():
        return _Graph(nodes, outputs)


@contextmanager
def _no_native_logs() -> Iterator[None]:
    """Hide the start-up lines of TFLite and Abseil, which no setting turns off.

    They are written straight to file descriptor 2. Anything else that is written there in the
    meantime is passed on afterwards.
    """
    with _STDERR_LOCK, TemporaryFile() as captured, open(os.dup(2), "wb") as terminal:  # noqa: PTH123
        try:
            os.dup2(captured.fileno(), 2)
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            captured.seek(0)
            terminal.write(_NATIVE_LINE.sub(b"", captured.read()))
