"""Writing frames and samples, which are on the one clock, as a clip."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from avsr.clock import FPS, SAMPLE_RATE


def write_clip(path: Path, frames: Iterable[np.ndarray], samples: np.ndarray) -> None:
    """Write H.264 and AAC from RGB frames (H, W, 3; uint8; even sides) and samples in [-1, 1]."""
    import av

    pictures = iter(frames)
    first = next(pictures)
    # Absolute, because FFmpeg takes a relative name with a colon for a protocol.
    with av.open(str(path.absolute()), "w") as container:
        # One thread, so that the bytes do not depend on the number of cores.
        options = {"preset": "ultrafast", "crf": "20", "threads": "1"}
        video = container.add_stream("libx264", FPS, options)
        video.height, video.width = first.shape[:2]
        video.pix_fmt = "yuv420p"
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")

        sound = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
        container.mux([*audio.encode(sound), *audio.encode(None)])
        for index, picture in enumerate(chain([first], pictures)):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = index
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
