"""Extracting the landmark input stream of every recording into archives."""

from functools import partial
from pathlib import Path

from avsr.data.archive import writing
from avsr.data.directory import Directory
from avsr.face.placement import measure_placed
from avsr.face.spec import CropSpec
from avsr.recipe.layout import Layout
from avsr.recipe.roi import check_precropped
from avsr.recipe.shards import Shard, extract
from avsr.recipe.speaker_shards import FaceChoices, video_shards


def points_folder(layout: Layout) -> Path:
    return layout.landmarks.with_name("points")


def extract_points(layout: Layout, jobs: int | None = None) -> None:
    """Measure the landmarks of the faces that stage 1 chose, unless they are up to date."""
    check_precropped(layout, CropSpec(), {"landmarks"})
    folder, work = points_folder(layout), partial(_measure_shard, layout.landmarks)
    shards = video_shards(Directory(layout.data / "all", timings=False), folder)
    # The same clips fail here as in stage 1, which has already applied the limit on failures.
    extract("landmarks", folder, shards, work, jobs, most_failed=100, advice="")


def _measure_shard(landmark_folder: Path, shard: Shard, draft: Path) -> None:
    faces, doubts = FaceChoices(landmark_folder, shard), dict[str, str]()

    def read(key: str, path: Path) -> int:
        chosen = faces.read(key, path, spec=None)
        for name, points in measure_placed(path, chosen.placements).items():
            add_points(name, points)
            add_found(name, chosen.placements[name].found)
        doubts.update(chosen.doubts)
        return len(chosen.placements[key].found)

    with writing(draft / "points.scp") as add_points, writing(draft / "found.scp") as add_found:
        shard.read_clips(read, draft, doubts)
