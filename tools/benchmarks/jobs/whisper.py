"""Transcribing and corpus building with Whisper, beside its library alone on the same sound.

The peer `faster_whisper` is given `default` or `batched`, and the video.
"""

from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download

from tools.benchmarks.bench import Bench
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import avsr, python
from tools.benchmarks.videos import long_video

# The library's own way with long sound, at the same precision. Without the times of words,
# which would slow it.
_LIBRARY = """
import sys, torch
from pathlib import Path
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from avsr.media.audio import read_audio
from avsr.models.device import choose_device, uses_bfloat16
name, device = sys.argv[1], choose_device()
dtype = torch.bfloat16 if uses_bfloat16("auto", device) else torch.float32
model = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype).to(device)
inputs = WhisperProcessor.from_pretrained(name)(
    read_audio(Path(sys.argv[2])), sampling_rate=16000, return_tensors="pt",
    truncation=False, padding="longest", return_attention_mask=True,
).to(device, dtype)
model.generate(**inputs, return_timestamps=True, language="en")
"""
# Whisper cannot follow a drawn speaker's voice, so the subtitles are trusted.
_KEEP_ALL = "--max-disagreement", 1, "--min-confidence", 0, "--min-agreement", -1


def rows(bench: Bench) -> Iterator[Row]:
    if not Path(bench.whisper).is_dir():  # or the first run would time the download
        snapshot_download(bench.whisper, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    model, name = ("--model", bench.whisper, "--language", "en"), bench.whisper.rpartition("/")[2]
    seconds = bench.sizes(15, 30)[-1]
    video, size = long_video(bench, seconds), f"{seconds} s of 720p"
    avsr("transcribe", video, *model)  # the first use converts the weights to int8
    yield from _beside_faster_whisper(bench, bench.talk or video, name)
    library = Reference("transformers, on the sound alone", python(_LIBRARY, bench.whisper, video))
    yield Row(f"`avsr transcribe`, `{name}`", size, avsr("transcribe", video, *model), library)
    timing = avsr("corpus", "build", video, "--out", bench.work / "built", *model, *_KEEP_ALL)
    yield Row(f"`avsr corpus build`, `{name}`", size, timing, library)


def _beside_faster_whisper(bench: Bench, video: Path, name: str) -> Iterator[Row]:
    if "faster_whisper" in bench.peers:
        timing = avsr("transcribe", video, "--model", bench.whisper, "--format", "json")
        for mode in ("default", "batched"):
            if peer := bench.peer("faster_whisper", mode, video):
                yield Row(f"`avsr transcribe`, `{name}`", video.name, timing, peer)
