import os
import subprocess
import sys

from avsr.face import networks

FIRST_USE = """
import sys, numpy
from avsr.face import networks
image = numpy.zeros((192, 192, 3), "uint8")
networks.detect(image, True), networks.detect(image, False)
networks.mesh(image), networks.lip_mesh(image)
assert "matplotlib" not in sys.modules
import mediapipe
assert mediapipe.solutions.drawing_utils.DrawingSpec().thickness
"""


def test_the_networks_start_silently_and_without_matplotlib():
    result = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_message_that_is_written_while_a_network_starts_is_not_lost(capfd):
    with networks._no_native_logs():
        os.write(2, b"INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n")
        os.write(2, b"model: knows only sentences\n")
    assert capfd.readouterr().err == "model: knows only sentences\n"
