"""A toy language whose words each have their own picture and tone."""

from pathlib import Path

import numpy as np

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.config import read_config, validate
from avsr.data.archive import write_archive
from avsr.data.directory import TimedWord, Utterance, write_directory
from avsr.data.example import PCM_SCALE, Example, WordSpan
from avsr.data.manifest import Manifest, Split, protocol_directory
from avsr.data.table import write_table
from avsr.face.spec import CropSpec
from avsr.io.cache import Cached
from avsr.recipe.landmarks import points_folder
from avsr.recipe.layout import Layout
from avsr.train.config import ExperimentConfig

SLOTS = [["go", "up"], ["at", "by", "in"]]
WORDS = [word for slot in SLOTS for word in slot]
GRAMMAR = "verb: go up\nplace: at by in\n"
SCALED = Path(__file__).parent / "models" / "scaled"
SETTINGS = ["train.epochs=25", "train.batch_size=4", "train.learning_rate=0.025"]  # learns it
STANDARD = CropSpec()


def scaled_config(name):
    path = SCALED / f"{name}.yaml"
    return validate(ExperimentConfig, read_config(path), path)


def example(text, seed=0, spec=STANDARD, key="clip"):
    """Each word lasts 6 or 7 frames, with 2 to 4 frames of silence at either end."""
    rng = np.random.default_rng(seed)
    labels, words = [0] * int(rng.integers(2, 5)), []
    for word in text.split():
        frames = int(rng.integers(6, 8))
        words.append(WordSpan(word, len(labels), len(labels) + frames))
        labels += [1 + WORDS.index(word)] * frames
    labels = np.array(labels + [0] * int(rng.integers(2, 5)))

    blocks = np.random.default_rng(0).integers(30, 220, (len(WORDS) + 1, 8, 8))
    rows, columns = (np.arange(size) * 8 // size for size in (spec.height, spec.width))
    video = blocks[labels][:, rows][:, :, columns]
    video = (video + rng.integers(-10, 10, video.shape)).astype(np.uint8)
    pitch = labels.repeat(SAMPLES_PER_FRAME)
    audio = 0.3 * np.sin(2 * np.pi * 500 * pitch * np.arange(len(pitch)) / SAMPLE_RATE)
    audio = (audio + rng.normal(0, 0.003, len(audio))).astype(np.float32)
    arrays = {
        "video": video[..., None].repeat(3, -1) if spec.colour else video,
        "found": np.ones(len(labels), bool),
        "audio": audio.reshape(-1, SAMPLES_PER_FRAME),
    }
    return Example(key, arrays, text, words)


def points_of(video):
    """(T, 68, 2) landmarks that move with the picture."""
    pixels = video.reshape(len(video), -1)[:, :: video[0].size // 137][:, :136]
    return (pixels.reshape(-1, 68, 2).astype(np.float32) - 128) / 4


def prepared(out, timings=True, no_face=(), no_sound=(), task="sentences"):
    """What stages 0 to 2 leave for a toy corpus, made without any media file."""
    layout, rng = Layout(out), np.random.default_rng(0)
    sizes = {"train": 24, "dev": 4, "overlapped": 6, "unseen": 4}
    sets, examples = {name: [] for name in sizes}, {}
    for name, size in sizes.items():
        speaker = "s2" if name == "unseen" else "s1"
        for number in range(size):
            key, text = f"{name}{number}", " ".join(rng.choice(slot) for slot in SLOTS)
            if task == "words":
                text = WORDS[number % len(WORDS)]
            examples[key] = example(text, len(examples))
            words = [TimedWord(word, a / FPS, b / FPS) for word, a, b in examples[key].words]
            video = out / "absent" / f"{key}.mp4"
            sets[name].append(Utterance(key, speaker, text, video, tuple(words * timings)))

    split = Split(name="partial", protocols=["unseen", "overlapped"], comparable=False, note="Toy.")
    with Cached(layout.data, "toy").writing() as data:
        write_directory(data / "all", [each for members in sets.values() for each in members])
        for name, members in sets.items():
            is_test = name in split.protocols
            folder = (
                protocol_directory(data, "partial", name) if is_test else data / "partial" / name
            )
            write_directory(folder, members)
        Manifest(corpus="toy", synthetic=False, splits=[split], task=task).write(data)

    crops, points = layout.crops(STANDARD), points_folder(layout)
    for folder, failed in ((crops, no_face), (points, no_face), (layout.audio, no_sound)):
        kept = {key: each.arrays for key, each in examples.items() if key not in failed}
        with Cached(folder, "toy").writing() as draft:
            write_table(draft / "failed", dict.fromkeys(failed, "unreadable"))
            write_table(draft / "utt2num_frames", {k: len(x["found"]) for k, x in kept.items()})
            if folder == layout.audio:
                sounds = {k: (x["audio"].ravel() * PCM_SCALE).astype("i2") for k, x in kept.items()}
                write_archive(draft / "audio.scp", sounds)
            else:
                videos = {k: x["video"] for k, x in kept.items()}
                if folder == crops:
                    write_archive(draft / "mouth.scp", videos)
                else:
                    write_archive(
                        draft / "points.scp", {k: points_of(x) for k, x in videos.items()}
                    )
                write_archive(draft / "found.scp", {k: x["found"] for k, x in kept.items()})
    (out / "grammar.txt").write_text(GRAMMAR)
    return layout


def snapshot(folder):
    """When each file was last written."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in files}


def rewritten(folder, before):
    return {name for name, time in snapshot(folder).items() if before.get(name) != time}
