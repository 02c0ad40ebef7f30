"""Draw the README's picture: a test clip of the demo, read from the lips, the sound and both."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

import avsr
from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.data.directory import TimedWord, Utterance, read_directory
from avsr.data.example import framed
from avsr.data.noise import noise_level
from avsr.face.clip import Clip, read_clip
from avsr.media.audio import read_audio
from avsr.media.source import FileSource

SNR, CROPS = -5, 12
ROWS = {"a": "from sound", "v": "from lips", "av": "from both"}
PLAIN, RIGHT, WRONG, SPEECH, NOISE = "#e8eaed", "#c8e6c9", "#ffcdd2", "#1a56a8", "#b8bec6"


def with_babble(speech: np.ndarray, talkers: list[Utterance]) -> np.ndarray:
    rng, babble = np.random.default_rng(0), np.zeros_like(speech)
    for talker in talkers:
        sound = read_audio(talker.video)
        assert sound is not None
        babble += sound.take(rng.integers(len(sound)) + np.arange(len(speech)), mode="wrap")
    level = noise_level(framed(speech, len(speech) // SAMPLES_PER_FRAME), SNR)
    return speech + level / babble.std() * babble


def draw_face(axes: Axes, picture: np.ndarray, landmarks: np.ndarray) -> None:
    axes.imshow(picture, interpolation="lanczos")
    axes.scatter(landmarks[:, 0], landmarks[:, 1], s=4, color="white", linewidths=0)
    axes.set_title("synthetic demo clip", fontsize=10)


def draw_crops(axes: Axes, clip: Clip) -> None:
    middles = ((np.arange(CROPS) + 0.5) * len(clip.mouth) / CROPS).astype(int)
    extent = (0, len(clip.mouth) / FPS, 0, 1)
    axes.imshow(np.hstack(list(clip.mouth[middles])), "gray", extent=extent, aspect="auto")


def draw_words(axes: Axes, words: list[TimedWord], said: list[str] | None = None) -> None:
    for place, (word, start, end) in enumerate(words):
        colour = PLAIN if said is None else RIGHT if word in said[place : place + 1] else WRONG
        axes.add_patch(Rectangle((start, 0), end - start, 1, facecolor=colour, edgecolor="white"))
        axes.text((start + end) / 2, 0.47, word, ha="center", va="center", fontsize=11)


def draw(demo: Path, number: int) -> Figure:
    utterance = read_directory(demo / "data/partial/test_overlapped")[number]
    clip, model = read_clip(utterance.video), avsr.load(demo / "exp/demo/partial/model")
    frames = np.stack([each.rgb() for each in FileSource(utterance.video).pictures() if each])
    noisy = with_babble(clip.audio, read_directory(demo / "data/partial/dev")[:8])

    figure = Figure(figsize=(10, 2.6), dpi=100, layout="constrained")
    sound = f"sound, {SNR} dB babble"
    names = ["mouth crops", sound, "said", *ROWS.values()]
    axes = figure.subplot_mosaic(
        [["face", name] for name in names],
        width_ratios=[1, 2.9],
        height_ratios=[2.3, 2, 1, 1, 1, 1],
    )
    draw_face(axes["face"], frames[len(frames) // 2], clip.landmarks[len(frames) // 2])
    draw_crops(axes["mouth crops"], clip)
    for samples, colour in ((noisy, NOISE), (clip.audio, SPEECH)):
        axes[sound].plot(np.arange(len(samples)) / SAMPLE_RATE, samples, colour, linewidth=0.4)
    draw_words(axes["said"], list(utterance.words))
    for streams, name in ROWS.items():
        segments = model.transcribe(frames, streams, samples=noisy / np.abs(noisy).max())
        words = [TimedWord(x.word, x.start, x.end) for each in segments for x in each.words]
        draw_words(axes[name], words, utterance.text.split())
    for name in names:
        axes[name].set_xlim(0, len(frames) / FPS)
        axes[name].set_ylabel(name, rotation=0, ha="right", va="center")
    for each in axes.values():
        each.set(xticks=[], yticks=[], frame_on=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="the folder in which GRID's demo has run")
    parser.add_argument("--out", type=Path, required=True, help="a PNG file")
    parser.add_argument("--clip", type=int, default=0, help="its place in the overlapped test set")
    args = parser.parse_args()
    draw(args.demo, args.clip).savefig(args.out)
    Image.open(args.out).convert("RGB").quantize(256).save(args.out, optimize=True)


if __name__ == "__main__":
    main()
