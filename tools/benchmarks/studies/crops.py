"""What skipping frames costs the mouth crops in accuracy."""

import argparse
from pathlib import Path

import numpy as np

from avsr.face.clip import read_mouths
from avsr.face.crop import REFERENCE, anchors
from avsr.face.tracker import follow_all
from avsr.media.video import read_pictures


def centre_errors(path: Path) -> np.ndarray:
    """Crop pixels from the mouth's centre to where landmarks on every frame put it."""
    tracked = (list(faces.values()) for *_, faces in follow_all(read_pictures(path, []), stride=1))
    missing = np.full((68, 2), np.nan)
    dense = anchors(np.array([faces[0].points if faces else missing for faces in tracked]))
    sparse = anchors(read_mouths(path).landmarks)
    scale = REFERENCE.std() / dense.std(axis=1)
    errors = scale * np.abs(sparse - dense)[:, 3]
    return errors[~np.isnan(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    errors = [centre_errors(path) for path in parser.parse_args().videos]
    mean, worst = np.concatenate(errors).mean(), max(clip.mean() for clip in errors if len(clip))
    print(f"mouth centre in {len(errors)} clips: mean error {mean:.2f} px, worst clip {worst:.2f}")


if __name__ == "__main__":
    main()
