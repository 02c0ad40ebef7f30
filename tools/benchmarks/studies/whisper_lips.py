"""Word errors of Whisper, of a lip model and of the two together, in babble.

    python -m tools.benchmarks.studies.whisper_lips LIP_MODEL CLIPS... --babble FOLDER

CLIPS are folders of GRID speakers, or a folder with an index.tsv of `path` and `text`. The babble
is six talkers at a time, from the clips under FOLDER.
"""

import argparse
import csv
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import avsr
from avsr.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.corpora.grid.naming import sentence
from avsr.data.example import framed
from avsr.data.noise import noise_level
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.text.normalise import normalise
from avsr.transcribe.transcriber import Transcriber

_TALKERS = 6


class NoisySource(FileSource):
    """A video whose sound has babble added to it."""

    def __init__(self, path: Path, talkers: Sequence[Path], snr: float, seed: int) -> None:
        super().__init__(path)
        rng, clean = np.random.default_rng([seed, *path.name.encode()]), _sound(path)
        babble = np.zeros_like(clean)
        for _ in range(_TALKERS):
            voice = _sound(talkers[rng.integers(len(talkers))])
            babble += np.resize(np.roll(voice / voice.std(), rng.integers(len(voice))), len(clean))
        level = noise_level(framed(clean, len(clean) // SAMPLES_PER_FRAME), snr)
        self._samples = (clean + level * babble / babble.std()).astype(np.float32)

    def sound(self) -> Generator[np.ndarray, None, None]:
        yield from np.split(self._samples, range(SAMPLE_RATE, len(self._samples), SAMPLE_RATE))


def _sound(path: Path) -> np.ndarray:
    samples = read_audio(path)
    assert samples is not None
    return samples


def texts_of(folder: Path) -> dict[Path, str]:
    if (index := folder / "index.tsv").exists():
        rows = csv.DictReader(index.read_text().splitlines(), delimiter="\t")
        return {folder / row["path"]: row["text"] for row in rows}
    return {path: " ".join(sentence(path.stem)) for path in sorted(folder.glob("*.mp[4g]"))}


def errors(model: Transcriber, source: FileSource, text: str, streams: str | None = None) -> int:
    found = " ".join(segment.text for segment in model.transcribe(source, streams))
    return Levenshtein.distance(normalise(text).split(), normalise(found).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lips")
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--babble", type=Path, required=True)
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--snr", default="inf,5,0,-5")
    args = parser.parse_args()
    texts = {path: text for each in args.clips for path, text in texts_of(each).items()}
    tested = {path.parent for path in texts}
    talkers = [x for x in sorted(args.babble.rglob("*.mp[4g]")) if x.parent not in tested]
    lips = avsr.load(args.lips)
    whispers = [avsr.load(args.whisper, language="en", lips=each) for each in (None, args.lips)]
    seen = np.array([errors(lips, FileSource(path), text, "v") for path, text in texts.items()])
    draws = np.random.default_rng(0).integers(len(texts), size=(2000, len(texts)))
    print(f"Errors in {sum(len(normalise(text).split()) for text in texts.values())} words\n")
    print("| SNR | Lips | Whisper | Both | Both less the better one (95%) |\n|---|--:|--:|--:|---|")
    for snr in map(float, args.snr.split(",")):
        heard, both = (
            np.array([errors(x, NoisySource(p, talkers, snr, 0), t) for p, t in texts.items()])
            for x in whispers
        )
        low, high = np.percentile((both - min(seen, heard, key=sum))[draws].sum(1), [2.5, 97.5])
        print(
            f"| {snr:g} | {seen.sum()} | {heard.sum()} | {both.sum()} | {low:.0f} to {high:.0f} |"
        )


if __name__ == "__main__":
    main()
