"""The one clock that every stream is placed on."""

FPS = 25
SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = SAMPLE_RATE // FPS
CODEC_PADDING = 2  # frames; sound that outlasts the picture by no more is dropped
