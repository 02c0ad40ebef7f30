"""Re-encoding a clip in the ways that people do."""

from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from avsr.media.audio import read_audio
from avsr.media.video import read_pictures

# By the end of the copy's name, which chooses its container.
CONVERSIONS: dict[str, dict[str, Any]] = {
    "half_size.webm": {"codec": "libvpx", "scale": 0.5, "sound": "libopus"},
    "mpeg4.avi": {"codec": "mpeg4", "scale": 0.75, "sound": "mp2"},
    "crf35.mkv": {"crf": 35, "scale": 0.67},
    "silent_30fps.mov": {"fps": 30, "sound": None},
    "15fps.mp4": {"fps": 15},
    "silent_letterbox.mp4": {"border": 76, "scale": 0.8, "sound": None},
    "silent_crf30.mp4": {"crf": 30, "scale": 0.5, "sound": None},
}


def convert(
    source: Path,
    target: Path,
    *,
    codec: str = "libx264",
    scale: float = 1,
    fps: int = 25,
    crf: int = 23,
    border: int = 0,
    sound: str | None = "aac",
) -> Path:
    pictures = [each.rgb() for each in read_pictures(source, []) if each]
    frames = np.pad(np.array(pictures), [(0, 0), (0, 0), (border, border), (0, 0)])
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(target), "w") as file:
        video: Any = file.add_stream(codec, fps, {"threads": "1"})
        video.height, video.width = (int(side * scale) // 2 * 2 for side in frames.shape[1:3])
        if codec == "libx264":
            video.options |= {"crf": str(crf), "preset": "veryfast"}
        else:
            video.bit_rate = 200_000
            video.options |= {"deadline": "realtime"} if codec == "libvpx" else {}
        if sound and (heard := read_audio(source)) is not None:
            audio: Any = file.add_stream(sound, 48000, layout="mono")
            audio.bit_rate = 32000
            samples = av.AudioFrame.from_ndarray(heard[None], "fltp", "mono")
            samples.sample_rate, samples.pts = 16000, 0
            file.mux([*audio.encode(samples), *audio.encode(None)])
        for number in range(round(len(frames) * fps / 25)):
            image = frames[min(round(number * 25 / fps), len(frames) - 1)]
            image = cv2.resize(image, (video.width, video.height), interpolation=cv2.INTER_AREA)
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = number
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return target
