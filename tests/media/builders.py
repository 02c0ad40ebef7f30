"""Small media files, written with full control of their time stamps and tags."""

from fractions import Fraction

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)


def write_media(path, frames=(), times=None, sounds=(), codec="ffv1", prepare=None, **settings):
    """Write `frames` (RGB arrays or VideoFrames) at `times`, 25 a second unless given.

    `sounds` holds (start in seconds, (channels, samples) floats at 48 kHz). `settings` are set on
    the video's codec, and `prepare` is given its stream.
    """
    frames = [av.VideoFrame.from_ndarray(f) if isinstance(f, np.ndarray) else f for f in frames]
    with av.open(str(path.absolute()), "w") as container:
        if frames:
            video = container.add_stream(codec, rate=25)
            size = {"width": frames[0].width, "height": frames[0].height}
            clock = {} if times is None else {"time_base": MILLISECOND}
            for name, value in {"pix_fmt": "yuv420p", **size, **clock, **settings}.items():
                setattr(video.codec_context, name, value)
            if prepare:
                prepare(video)
        if sounds:
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(sounds[0][1])]
            sound_codec = "aac" if path.suffix in (".mp4", ".ts") else "pcm_f32le"
            audio = container.add_stream(sound_codec, rate=48_000, layout=layout)
        for index, frame in enumerate(frames):
            frame.pts = 40 * index if times is None else round(1000 * times[index])
            frame.time_base = MILLISECOND
            container.mux(video.encode(frame))
        for start, samples in sounds:
            block = av.AudioFrame.from_ndarray(samples.astype(np.float32), "fltp", layout)
            block.sample_rate, block.time_base = 48_000, Fraction(1, 48_000)
            block.pts = round(48_000 * start)
            container.mux(audio.encode(block))
        for stream in container.streams:
            container.mux(stream.encode(None))
    return path


def tone(seconds, channels=(0.5,), rate=48_000):
    """440 Hz at the given amplitude in each channel."""
    return np.outer(channels, np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate))


def flat(level, width=64, height=48):
    return np.full((height, width, 3), level, np.uint8)
