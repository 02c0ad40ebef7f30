"""Video to time things on: GRID's sentences, drawn or real, and long recordings made of them."""

import random
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from avsr.clock import FPS
from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak
from avsr.corpora.grid.naming import CLIP_ID, sentence
from avsr.data.example import framed
from avsr.media.audio import read_audio
from avsr.media.write import ClipWriter, write_clip
from tools.benchmarks.bench import Bench

_WIDTH, _HEIGHT = 1280, 720
_LOOP = 15  # seconds of a long recording that are encoded; the rest repeats them


def clips(bench: Bench, count: int) -> list[Path]:
    """Of one speaker. Each is named by its sentence, as in GRID."""
    rng = random.Random(bench.seed)
    if bench.corpus:
        found = [x for x in sorted(bench.corpus.rglob("*.mp[4g]")) if CLIP_ID.fullmatch(x.stem)]
        own = [each for each in found if each.parent == found[0].parent]
        return rng.sample(own, len(own))[:count]
    takes = plan_clips()
    takes = [each for each in takes if each.speaker == takes[-1].speaker]
    rng.shuffle(takes)
    (folder := bench.work / "clips").mkdir(exist_ok=True)
    paths = [folder / f"{take.clip}.mp4" for take in takes[:count]]
    for take, path in zip(takes, paths, strict=False):
        fresh = replace(take, seed=rng.getrandbits(32))
        if not path.exists():
            write_clip(path, film(fresh), speak(fresh))
    return paths


def long_video(bench: Bench, seconds: int) -> Path:
    """One face in 720p, with subtitles beside it. `seconds` is a multiple of `_LOOP`."""
    import pysubs2

    loop, path = bench.work / "loop.mp4", bench.work / f"{seconds}_seconds.mp4"
    if not loop.exists():
        cues = pysubs2.SSAFile()
        for start, end, text in _write_loop(clips(bench, _LOOP), loop):
            cues.append(pysubs2.SSAEvent(1000 * start // FPS, 1000 * end // FPS, text=text))
        cues.save(str(loop.with_suffix(".srt")))
    if not path.exists():
        _repeat(loop, seconds // _LOOP, path)
        cues = pysubs2.SSAFile()
        for start in range(0, seconds, _LOOP):
            again = pysubs2.load(str(loop.with_suffix(".srt")))
            again.shift(s=start)
            cues.extend(again)
        cues.save(str(path.with_suffix(".srt")))
    return path


def _write_loop(sources: list[Path], path: Path) -> Iterator[tuple[int, int, str]]:
    """Yields each sentence's frames and text. The last picture fills the time that is left."""
    written = 0
    with ClipWriter(path, _WIDTH, _HEIGHT) as writer:
        for source in sources:
            with av.open(source) as container:
                frames = [each.to_ndarray(format="rgb24") for each in container.decode(video=0)]
            if written + len(frames) > _LOOP * FPS:
                break
            sound = read_audio(source)
            assert sound is not None
            writer.add_sound(framed(sound, len(frames)).ravel())
            for frame in frames:
                writer.add_frame(picture := _enlarged(frame))
            yield written, (written := written + len(frames)), " ".join(sentence(source.stem))
        writer.add_sound(framed(np.zeros(1, np.float32), _LOOP * FPS - written + 1).ravel())
        for _ in range(_LOOP * FPS - written):
            writer.add_frame(picture)


def _enlarged(frame: np.ndarray) -> np.ndarray:
    margin = (_WIDTH - _HEIGHT * frame.shape[1] // frame.shape[0]) // 2
    large = cv2.resize(frame, (_WIDTH - 2 * margin, _HEIGHT))
    return cv2.copyMakeBorder(large, 0, 0, margin, margin, cv2.BORDER_REPLICATE)


def _repeat(loop: Path, times: int, path: Path) -> None:
    """Copies the packets, so that an hour is made in seconds."""
    with av.open(path, "w") as output:
        with av.open(loop) as source:
            streams = [output.add_stream_from_template(each) for each in source.streams]
        for number in range(times):
            with av.open(loop) as source:
                for packet in source.demux():
                    if packet.pts is None or packet.dts is None or not packet.time_base:
                        continue
                    length = int(Fraction(_LOOP) / packet.time_base)
                    if 0 <= packet.pts < length:  # not the sound's padding
                        packet.pts += number * length
                        packet.dts += number * length
                        packet.stream = streams[packet.stream.index]
                        output.mux(packet)
