"""The landmark stream of every recording, in archives."""

from functools import partial
from pathlib import Path

import numpy as np

from avsr.data.archive import writing
from avsr.data.directory import Directory
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.workflows.layout import Layout
from avsr.workflows.roi import check_precropped, kept_landmarks
from avsr.workflows.shards import Shard, cut, extract


def points_folder(layout: Layout) -> Path:
    return layout.landmarks.with_name("points")


def extract_points(layout: Layout, jobs: int | None = None) -> None:
    check_precropped(layout, CropSpec(), {"landmarks"})
    videos = Directory(layout.data / "all", timings=False).files()
    folder, work = points_folder(layout), partial(_measure_shard, layout.landmarks)
    # These fail where the crops do, and stage 1 has judged how many may.
    extract("landmarks", folder, cut(videos, folder), work, jobs, most_failed=100, advice="")


def _measure_shard(landmark_folder: Path, shard: Shard, draft: Path) -> None:
    from avsr.face.clip import read_mouths, read_points

    known = kept_landmarks(landmark_folder, shard)

    def read(key: str, path: Path) -> int:
        landmarks = known[key] if key in known else read_mouths(path).landmarks
        if not (seen := ~np.isnan(landmarks).any(axis=(1, 2))).any():
            raise UserError(f"{path}: no face was found")
        add_points(key, read_points(path, landmarks))
        add_found(key, seen)
        return len(seen)

    with writing(draft / "points.scp") as add_points, writing(draft / "found.scp") as add_found:
        shard.attempts(read, draft)
