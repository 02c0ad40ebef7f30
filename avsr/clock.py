"""The frame rate and sample rate to which all video and audio are converted."""

FPS = 25
SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = SAMPLE_RATE // FPS
CODEC_PADDING = 2  # frames; audio that outlasts the video by at most this much is trimmed
