"""Made-up corpora of LRS3's shape and of any size, which take little disk."""

from contextlib import ExitStack
from pathlib import Path
from random import Random

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.corpora.lrs.transcripts import HEADER
from avsr.data.archive import write_archive
from avsr.data.manifest import Manifest, Split, segment_id
from avsr.data.table import read_table
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.io.cache import Cached
from avsr.recipe.layout import Layout

# Each part's talks, clips, and mean words a clip.
_LRS3 = {"pretrain": (5090, 118_516, 33), "trainval": (4004, 31_982, 11), "test": (412, 1321, 8)}
_TRANSCRIPTS = 500  # different ones in a part; the others are hard links to these

_WORDS, _WORD_FRAMES, _PARTS = 28, 8, 2  # an utterance's words, and a recording's utterances
_VOCABULARY = 4096
_TABLES = "text", "utt2spk", "video.scp", "segments", "ctm"


def write_lrs3_tree(folder: Path, clips: int, seed: int) -> None:
    """As it is before stage 0, with empty videos."""
    random, share = Random(seed), clips / sum(count for _, count, _ in _LRS3.values())
    for part, (talks, count, words) in _LRS3.items():
        made: list[Path] = []
        for clip in range(round(count * share)):
            talk = folder / part / f"{part == 'test':d}{clip % round(talks * share):010}"
            talk.mkdir(parents=True, exist_ok=True)
            text = talk / f"{clip:06}.txt"
            if len(made) < _TRANSCRIPTS:
                length = 1 + round(random.expovariate(1 / words))
                text.write_text(_transcript(length, part == "pretrain", random))
                text.with_suffix(".mp4").touch()
                made.append(text)
            else:
                text.hardlink_to(twin := random.choice(made))
                text.with_suffix(".mp4").hardlink_to(twin.with_suffix(".mp4"))


def _transcript(words: int, timed: bool, random: Random) -> str:
    said = [f"W{random.randrange(50_000)}" for _ in range(words)]
    lines, now = [f"Text:  {' '.join(said)}", "Conf:  4", "", HEADER], 0.1
    for word in said:
        end = now + random.uniform(0.1, 0.5)
        lines.append(f"{word} {now:.2f} {end:.2f} 5.0")
        now = end + random.choice((0, 0, 0, 0.3))
    return "\n".join(lines if timed else lines[:2])


def write_index(layout: Layout, utterances: int, seed: int) -> None:
    """As stage 1 leaves it. Every recording is the same few seconds in the archives."""
    rng, seconds = np.random.default_rng(seed), _WORDS * _WORD_FRAMES / FPS
    words = [
        "".join(rng.choice(list("ETAOINSHRD"), rng.integers(2, 8))) for _ in range(_VOCABULARY)
    ]
    times = [f" 1 {n * _WORD_FRAMES / FPS:.3f} {_WORD_FRAMES / FPS:.3f} " for n in range(_WORDS)]
    sentences = [rng.choice(words, _WORDS).tolist() for _ in range(_VOCABULARY)]
    timings = ["".join(f"#{t}{w}\n" for t, w in zip(times, x, strict=True)) for x in sentences]
    recordings = []
    sizes = {"dev": 1000, "test_test": 1000, "train": utterances}
    for name, size in sizes.items():
        (folder := layout.data / "full" / name).mkdir(parents=True)
        with ExitStack() as stack:
            text, speakers, videos, segments, ctm = (
                stack.enter_context((folder / table).open("w")) for table in _TABLES
            )
            for number in range(size):
                talk, part = f"{name}_{number // 32:011}", number % _PARTS
                key = segment_id(recording := f"{talk}_{number % 32 // _PARTS:05}", part)
                text.write(f"{key} {' '.join(sentences[number % _VOCABULARY])}\n")
                speakers.write(f"{key} {talk}\n")
                segments.write(
                    f"{key} {recording} {part * seconds:.3f} {(part + 1) * seconds:.3f}\n"
                )
                ctm.write(timings[number % _VOCABULARY].replace("#", key))
                if not part:
                    videos.write(f"{recording} /corpora/lrs3/{talk}/{number}.mp4\n")
                    recordings.append(recording)
    for table in _TABLES[:-1]:
        sets = (layout.data / "full" / name / table for name in sizes)
        write_text(layout.data / "all" / table, "".join(path.read_text() for path in sets))
    split = Split(name="full", protocols=["test"], comparable=False, note="Made up.")
    Manifest(corpus="index", synthetic=True, splits=[split]).write(layout.data)

    frames = _PARTS * _WORDS * _WORD_FRAMES
    crops = {"mouth": np.full((frames, 96, 96), 99, np.uint8), "found": np.ones(frames, bool)}
    sound = {"audio": rng.integers(-999, 999, frames * SAMPLES_PER_FRAME, np.int16)}
    for folder, arrays in ((layout.crops(CropSpec()), crops), (layout.audio, sound)):
        write_text(folder / "utt2num_frames", "".join(f"{key} {frames}\n" for key in recordings))
        write_text(folder / "failed", "")
        for name, array in arrays.items():
            write_archive(index := folder / f"{name}.scp", {"one": array}, name == "mouth")
            entry = read_table(index)["one"]
            write_text(index, "".join(f"{key} {entry}\n" for key in recordings))
        Cached(folder, "index").mark_finished()
