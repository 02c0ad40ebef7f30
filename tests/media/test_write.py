import av
import numpy as np

from avsr.media.write import write_clip


def test_a_clip_states_the_colour_matrix_that_it_was_written_with(tmp_path):
    image = np.full((48, 64, 3), (40, 200, 60), np.uint8)
    write_clip(tmp_path / "a.mp4", [image] * 2, np.zeros(1280))
    with av.open(tmp_path / "a.mp4") as container:
        frame = next(container.decode(video=0))
    assert frame.colorspace == 6  # BT.601; 2 would leave it to the player
    assert np.abs(frame.to_ndarray(format="rgb24") - image.astype(int)).max() <= 3
