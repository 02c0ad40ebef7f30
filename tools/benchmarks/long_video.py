"""Time `avsr transcribe` and measure its memory on a long 720p video made of GRID clips.

Run it on a quiet machine: the times are by the wall clock, from a cold start.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from avsr.clock import FPS
from avsr.data.example import framed
from avsr.media.audio import read_audio
from avsr.media.write import write_clip

CLIP, CLIPS_A_MINUTE = 75, 20
COMMAND = "import sys; from avsr.cli.main import main; sys.exit(main())"
LOADING = "import sys, avsr; avsr.load(sys.argv[1])"
# The library's own way with long sound, at the same precision. Without the times of words,
# which would slow it.
LIBRARY = """
import sys, torch
from pathlib import Path
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from avsr.media.audio import read_audio
from avsr.models.device import choose_device, uses_bfloat16
name, device = sys.argv[1], choose_device()
dtype = torch.bfloat16 if uses_bfloat16("auto", device) else torch.float32
model = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype).to(device)
processor = WhisperProcessor.from_pretrained(name)
inputs = processor(
    read_audio(Path(sys.argv[2])), sampling_rate=16000, return_tensors="pt",
    truncation=False, padding="longest", return_attention_mask=True,
).to(device, dtype)
print(processor.batch_decode(model.generate(**inputs, return_timestamps=True, language="en"))[0])
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes:.0f} MB"


def measure(program: str, *arguments: object) -> Run:
    began = time.perf_counter()
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed on {arguments}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak, output)


def transcribe(video: Path, model: str, *options: str) -> Run:
    return measure(COMMAND, "transcribe", video, "--model", model, "--format", "json", *options)


def pictures(clips: Sequence[Path]) -> Iterator[np.ndarray]:
    for clip in clips:
        with av.open(clip) as container:
            frames = [each.to_ndarray(format="rgb24") for each in container.decode(video=0)]
        for at in range(CLIP):
            large = cv2.resize(frames[min(at, len(frames) - 1)], (900, 720))
            yield cv2.copyMakeBorder(large, 0, 0, 190, 190, cv2.BORDER_REPLICATE)


def encode_minute(clips: Sequence[Path], path: Path) -> None:
    sounds = [framed(sound, CLIP) for sound in map(read_audio, clips) if sound is not None]
    write_clip(path, pictures(clips), np.concatenate(sounds).ravel())


def repeat(minute: Path, times: int, path: Path) -> None:
    """Copies the packets, so that an hour is made in seconds."""
    with av.open(path, "w") as output:
        with av.open(minute) as source:
            streams = [output.add_stream_from_template(each) for each in source.streams]
        for number in range(times):
            with av.open(minute) as source:
                for packet in source.demux():
                    if packet.pts is None or packet.dts is None or not packet.time_base:
                        continue
                    length = int(Fraction(CLIPS_A_MINUTE * CLIP, FPS) / packet.time_base)
                    if 0 <= packet.pts < length:  # not the sound's padding
                        packet.pts += number * length
                        packet.dts += number * length
                        packet.stream = streams[packet.stream.index]
                        output.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a GRID speaker's folder of videos")
    parser.add_argument("out", type=Path, help="a folder for the videos, which are kept")
    parser.add_argument("--model", help="a saved model")
    parser.add_argument("--whisper", help="a Whisper model, to time against the library alone")
    parser.add_argument("--minutes", type=int, nargs="+", default=[6, 60])
    args = parser.parse_args()

    clips = sorted(args.clips.glob("*.mp[4g]"))[:: CLIPS_A_MINUTE // 4][:CLIPS_A_MINUTE]
    args.out.mkdir(parents=True, exist_ok=True)
    if not (minute := args.out / "minute.mp4").exists():
        encode_minute(clips, minute)
    if args.model:
        print(f"loading the model: {measure(LOADING, args.model)}")
        print(f"one clip: {min(transcribe(clips[0], args.model) for _ in range(3))}")
    for minutes in args.minutes:
        if not (video := args.out / f"{minutes}_minutes.mp4").exists():
            repeat(minute, minutes, video)
        if args.model:
            run = transcribe(video, args.model)
            words = sum(len(each["words"]) for each in json.loads(run.output)["segments"])
            speed, spoken = 60 * minutes / run.seconds, 6 * CLIPS_A_MINUTE * minutes
            print(f"{minutes} min: {run}, {speed:.1f}x real time, {words} of {spoken} words")
        if args.whisper:
            ours = transcribe(video, args.whisper, "--language", "en")
            alone = measure(LIBRARY, args.whisper, video)
            ratio = ours.seconds / alone.seconds
            print(f"{minutes} min, Whisper: {ours}; the library alone: {alone}; {ratio:.2f}x")


if __name__ == "__main__":
    main()
