"""A model's video WER on one speaker, before and after adapting, by five-fold cross-validation."""

import argparse
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from avsr.data.directory import Utterance, read_directory
from avsr.data.example import Example
from avsr.face.clip import read_mouths
from avsr.models.device import choose_device
from avsr.personalise.adaptation.adapt import adapt
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.score.counts import count_word_errors

FOLDS = 5


def errors(folder: Path, clips: list[Utterance]) -> np.ndarray:
    """Errors and words."""
    saved = SavedModel.load(folder)
    mouths = (read_mouths(clip.video, saved.config.crop) for clip in clips)
    examples = [Example("", {"video": x.mouth, "found": x.found}) for x in mouths]
    found = NeuralRecognizer(saved, saved.config.search, choose_device()).recognize(examples, "v")
    read = [" ".join(each.word for each in words) for words in found]
    return count_word_errors([clip.text for clip in clips], read).sum(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="a data directory, such as data/all")
    parser.add_argument("--speaker", default="s4")
    parser.add_argument("--heard", action="store_true", help="give no transcripts")
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    clips = [each for each in read_directory(args.data) if each.speaker == args.speaker]
    totals = np.zeros((2, 2), int)
    for fold in range(FOLDS):
        with TemporaryDirectory() as scratch:
            folder, new, held = Path(scratch, "clips"), Path(scratch, "new"), clips[fold::FOLDS]
            folder.mkdir()
            for clip in (each for each in clips if each not in held):
                (folder / clip.video.name).symlink_to(clip.video)
                if not args.heard:
                    (folder / f"{clip.video.stem}.txt").write_text(clip.text)
            start = time.process_time()
            report = adapt(args.model, folder, new, overrides=args.set)
            print(f"{report}\n{time.process_time() - start:.0f} s of CPU")
            totals += [errors(args.model, held), errors(new, held)]
        before, after = 100 * totals[:, 0] / totals[:, 1]
        print(f"after fold {fold + 1}: WER {before:.1f}% before, {after:.1f}% after", flush=True)


if __name__ == "__main__":
    main()
