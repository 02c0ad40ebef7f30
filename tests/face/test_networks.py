import os
import subprocess
import sys

import pytest

from avsr.face import networks
from avsr.face.landmarks import find_faces
from avsr.media.source import ArraySource
from tests.face.drawing import scene

FIRST_USE = """
import sys, numpy
from avsr.face import networks
from avsr.media.libraries import tune_video_libraries
from avsr.media.source import ArraySource
if sys.argv[1:]:
    tune_video_libraries()
image = numpy.zeros((192, 192, 3), "uint8")
next(ArraySource(image[None]).pictures())
networks.detect(image, True), networks.detect(image, False)
networks.mesh(image), networks.lip_mesh(image)
import cv2, mediapipe
if sys.argv[1:]:
    assert "matplotlib" not in sys.modules and cv2.getNumThreads() == 1
else:
    assert mediapipe.solutions.drawing_utils.DrawingSpec().thickness
    assert cv2.getNumThreads() == 3
"""


@pytest.mark.parametrize("tuned", [False, True], ids=["library", "command line"])
def test_the_networks_start_silently_and_only_the_command_line_tunes_the_process(tuned):
    env = {key: value for key, value in os.environ.items() if key != "OPENCV_FOR_THREADS_NUM"}
    host = "" if tuned else "import cv2; cv2.setNumThreads(3)"
    command = [sys.executable, "-c", host + FIRST_USE, *["tuned"] * tuned]
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_message_that_is_written_while_a_network_starts_is_not_lost(capfd):
    with networks._no_native_logs():
        os.write(2, b"INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n")
        os.write(2, b"model: knows only sentences\n")
    assert capfd.readouterr().err == "model: knows only sentences\n"


def test_a_mediapipe_without_face_models_is_named(tmp_path):
    (tmp_path / "mediapipe").mkdir()  # as later releases are: with no solutions either
    (tmp_path / "mediapipe/__init__.py").write_text("__version__ = '0.10.32'")
    command = [sys.executable, "-c", FIRST_USE]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert "SetupError: mediapipe 0.10.32 holds no face models" in result.stderr


def test_the_stateless_mesh_agrees_with_mediapipes_own_solution():
    from mediapipe.python.solutions.face_mesh import FaceMesh

    image = scene((160, 150, 1, 3))
    with FaceMesh(static_image_mode=True) as solution:
        [theirs] = solution.process(image).multi_face_landmarks
    [face] = find_faces(next(ArraySource(image[None]).pictures()))
    for ours, number in {36: 33, 45: 263, 30: 1, 48: 61, 54: 291}.items():
        point = theirs.landmark[number]
        assert face.points[ours] + 0.5 == pytest.approx([320 * point.x, 240 * point.y], abs=1.5)
