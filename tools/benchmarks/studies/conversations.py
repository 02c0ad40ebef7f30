"""Build a conversation from GRID clips, or score a model's transcript of one."""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

import avsr
from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.data.directory import Utterance, read_directory
from avsr.data.example import framed
from avsr.data.noise import noise_level
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.recognizers.base import Segment
from avsr.score.counts import count_word_errors

WIDTH, HEIGHT, CLIP = 360, 288, 75  # of a GRID clip
SLACK = 0.2  # seconds by which the middle of a word may lie outside its sentence
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

Planes = list[np.ndarray]  # Y, U and V, since converting to RGB would triple the time


class Sentence(NamedTuple):
    speaker: str
    clip: str
    frame: int  # at which the clip starts
    start: float  # of its speech, in seconds of the conversation
    end: float
    text: str


def script(clips: dict[str, list[Utterance]], frames: int, seed: int) -> list[Sentence]:
    """Turns of about two sentences; replies after 0.2 to 1.5 s, and some pauses of 3 to 6 s."""
    rng = np.random.default_rng(seed)
    supply = {who: cycle([c[i] for i in rng.permutation(len(c))]) for who, c in clips.items()}
    free = dict.fromkeys(clips, 0)  # the frame at which each one's last clip ends
    sentences: list[Sentence] = []
    speaker, quiet_from = next(iter(clips)), 0.0
    while True:
        clip = next(supply[speaker])
        gap = rng.uniform(3, 6) if rng.random() < 0.12 else rng.uniform(0.2, 1.5)
        frame = max(round((quiet_from + gap - clip.words[0].start) * FPS), free[speaker])
        if frame + CLIP > frames:
            return sentences
        start, quiet_from = frame / FPS + clip.words[0].start, frame / FPS + clip.words[-1].end
        sentences.append(Sentence(speaker, str(clip.video), frame, start, quiet_from, clip.text))
        free[speaker] = frame + CLIP
        if rng.random() < 0.6:
            speaker = str(rng.choice([who for who in clips if who != speaker]))


@lru_cache(4)
def pictures_of(clip: str) -> list[Planes]:
    with av.open(clip) as container:
        frames = (
            f.reformat(WIDTH, HEIGHT, "yuv420p", threads=1) for f in container.decode(video=0)
        )
        arrays = [frame.to_ndarray() for frame in frames]
    return [[a[:HEIGHT], *a[HEIGHT:].reshape(2, HEIGHT // 2, WIDTH // 2)] for a in arrays]


def listening(own: Sequence[Sentence], rng: np.random.Generator) -> Iterator[Planes]:
    """The silent ends of a person's clips, to and fro, with their blinks and breaths."""
    ends = []
    for each in own[:8]:
        first, last = (round(seconds * FPS) - each.frame for seconds in (each.start, each.end))
        pictures = pictures_of(each.clip)
        ends += [pictures[1 : max(first - 4, 0)], pictures[last + 4 :]]
    ends = [end for end in ends if len(end) > 4]
    while True:
        end = ends[rng.integers(len(ends))]
        yield from islice(cycle(end + end[-2:0:-1]), int(rng.integers(FPS, 4 * FPS)))


def person(own: Sequence[Sentence], rng: np.random.Generator) -> Iterator[Planes]:
    """One person's panel, which sways, and nods now and then."""
    silent, phase = listening(own, rng), rng.uniform(0, 100)
    spoken = {each.frame + at: (each.clip, at) for each in own for at in range(CLIP)}
    for frame in range(2**31):
        clip, at = spoken.get(frame, ("", 0))
        image = pictures_of(clip)[min(at, len(pictures_of(clip)) - 1)] if clip else next(silent)
        seconds = frame / FPS + phase
        x = 10 * np.sin(0.9 * seconds)
        y = 4 * np.sin(12 * seconds) * max(np.sin(0.7 * seconds), 0) ** 8
        yield [shifted(plane, x / WIDTH, y / HEIGHT) for plane in image]


def shifted(plane: np.ndarray, x: float, y: float) -> np.ndarray:
    rows, columns = plane.shape
    return cv2.getRectSubPix(plane, (columns, rows), ((0.5 + x) * columns, (0.5 + y) * rows))


def film(sentences: Sequence[Sentence], frames: int, seed: int) -> Iterator[Planes]:
    """The panels side by side. Every 8 to 25 s, even within a word, a cut moves them about."""
    rng = np.random.default_rng(seed)
    speakers = sorted({each.speaker for each in sentences})
    panels = [person([each for each in sentences if each.speaker == s], rng) for s in speakers]
    cut = 0
    for frame in range(frames):
        if frame == cut:
            turn = int(rng.integers(1, len(panels)))
            panels, cut = panels[turn:] + panels[:turn], cut + int(rng.integers(8 * FPS, 25 * FPS))
        yield [np.hstack(planes) for planes in zip(*map(next, panels), strict=True)]


def write(path: Path, pictures: Iterator[Planes], width: int, samples: np.ndarray) -> None:
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", FPS, {"preset": "ultrafast", "threads": "1"})
        video.width, video.height = width, HEIGHT
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for index, (planes, row) in enumerate(zip(pictures, samples, strict=True)):
            packed = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, width)
            frame = av.VideoFrame.from_ndarray(packed, "yuv420p")
            sound = av.AudioFrame.from_ndarray(row[None], "fltp", "mono")
            frame.pts, sound.pts, sound.sample_rate = index, index * len(row), SAMPLE_RATE
            container.mux([*video.encode(frame), *audio.encode(sound)])
        container.mux([*video.encode(None), *audio.encode(None)])


def sound_of(path: Path) -> np.ndarray:
    samples = read_audio(path)
    assert samples is not None
    return samples


def build(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    utterances = [each for folder in args.data for each in read_directory(folder)]
    clips = {s: [u for u in utterances if u.speaker == s] for s in args.speakers.split(",")}
    frames = round(60 * FPS * args.minutes)
    sentences = script(clips, frames, args.seed)
    sound = np.zeros((frames, SAMPLES_PER_FRAME), np.float32)
    for each in sentences:
        clip = framed(sound_of(Path(each.clip)), CLIP)
        sound[each.frame : each.frame + CLIP] += 0.06 / noise_level(clip, 0) * clip
    write(args.video, film(sentences, frames, args.seed), WIDTH * len(clips), sound.clip(-1, 1))
    truth = json.dumps([each._asdict() for each in sentences], indent=1)
    args.video.with_suffix(".json").write_text(truth)


class Noisy(FileSource):
    """A file with a looped recording mixed in, `snr` dB below its speech."""

    def __init__(self, path: Path, noise: np.ndarray, snr: float, offset: int = 0) -> None:
        super().__init__(path)
        speech = sound_of(path)
        level = noise_level(framed(speech, len(speech) // SAMPLES_PER_FRAME), snr)
        added = noise.take(offset + np.arange(len(speech)), mode="wrap")
        self._mix = speech + level / added.std() * added
        self._mix /= max(np.abs(self._mix).max(), 1)

    def sound(self) -> Generator[np.ndarray, None, None]:
        yield from np.split(self._mix, range(SAMPLE_RATE, len(self._mix), SAMPLE_RATE))


def plain(text: str) -> str:
    """Whisper's "F2," as GRID's "f two"."""
    return " ".join(
        DIGITS[int(word)] if word.isdecimal() else word
        for word in re.findall(r"[^\W\d]+|\d", text.lower())
    )


def wer(sentences: Sequence[Sentence], heard: Sequence[str]) -> str:
    if not sentences:
        return "none, as nobody has that name; give --speaker"
    said = [each.text for each in sentences]
    errors = count_word_errors(said, [plain(text) for text in heard]).sum(axis=0)
    return f"{100 * errors[0] / errors[1]:.1f}% of {errors[1]} words"


def report_faces(sentences: Sequence[Sentence], segments: Sequence[Segment]) -> list[str]:
    """Print who was given which words. Returns the text heard during each sentence."""
    starts, ends = np.array([(each.start, each.end) for each in sentences]).T
    heard, in_pauses = [""] * len(sentences), 0
    pairs: Counter[tuple[str, str]] = Counter()
    for segment in segments:
        for word in segment.words:
            middle = (word.start + word.end) / 2
            outside = np.maximum(starts - middle, middle - ends)
            if outside.min() > SLACK:
                in_pauses += 1
            else:
                heard[outside.argmin()] += f" {word.word}"
                pairs[sentences[outside.argmin()].speaker, segment.speaker] += 1
    speakers = sorted({each.speaker for each in sentences})
    labels = sorted({label for _, label in pairs if label.isdecimal()})
    table = np.array([[pairs[who, label] for label in labels] for who in speakers])
    right = table[linear_sum_assignment(table, maximize=True)].sum()  # one label a person
    print(f"at the right face: {100 * right / max(pairs.total(), 1):.1f}% of {pairs.total()} words")
    print(f"  by speaker and label: {dict(sorted(pairs.items()))}")
    print(f"words in pauses: {in_pauses}; sentences unread: {heard.count('')} of {len(heard)}")
    return heard


def score(args: argparse.Namespace) -> None:
    truth = json.loads(args.video.with_suffix(".json").read_text())
    sentences = [Sentence(**each) for each in truth]
    noise = sound_of(args.noise) if args.noise else None
    model = avsr.load(args.model, language=args.language)

    def read(path: Path, frame: int = 0) -> list[Segment]:
        offset = frame * SAMPLES_PER_FRAME
        source = FileSource(path) if noise is None else Noisy(path, noise, args.snr, offset)
        return model.transcribe(source, args.streams)

    began = time.process_time()
    heard = report_faces(sentences, read(args.video))
    print(f"CPU time: {time.process_time() - began:.0f} s")
    own = [at for at, each in enumerate(sentences) if each.speaker == args.speaker]
    turns = [sentences[at] for at in own]
    print(f"WER of {args.speaker} in the conversation: {wer(turns, [heard[at] for at in own])}")
    if args.one_by_one:
        alone = [" ".join(s.text for s in read(Path(each.clip), each.frame)) for each in turns]
        print(f"WER of {args.speaker} one by one: {wer(turns, alone)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    builder, scorer = commands.add_parser("build"), commands.add_parser("score")
    for command, run in ((builder, build), (scorer, score)):
        command.add_argument("video", type=Path, help="its truth is the .json beside it")
        command.set_defaults(run=run)
    builder.add_argument("data", nargs="+", type=Path, help="data directories with word times")
    builder.add_argument("--speakers", default="s1,s2")
    builder.add_argument("--minutes", type=float, default=10)
    builder.add_argument("--seed", type=int, default=0)
    scorer.add_argument("model")
    scorer.add_argument("--language")
    scorer.add_argument("--streams")
    scorer.add_argument("--noise", type=Path)
    scorer.add_argument("--snr", type=float, default=0)
    scorer.add_argument("--speaker", default="s1", help="whose WER to give")
    scorer.add_argument("--one-by-one", action="store_true", help="also read each clip alone")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
