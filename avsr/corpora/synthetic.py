"""Writing a synthetic demo corpus to disk, in the layout of a real corpus."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from avsr.console import log
from avsr.corpora.demo.script import ClipPlan
from avsr.corpora.grouped import map_grouped
from avsr.files import write_text
from avsr.io.cache import cached

_MARKER = "SYNTHETIC.txt"


def render_corpus(
    folder: Path, takes: list[ClipPlan], texts: Mapping[str, str], jobs: int | None
) -> None:
    """Render each planned clip (`ClipPlan`) and write `texts`, unless `folder` already holds them.

    `ClipPlan.clip` is a video's path without its extension. `texts` maps paths to their contents.
    """
    corpus = cached(folder, version=1, inputs=[repr(takes), texts])
    files = [_MARKER, *texts, *(f"{take.clip}.mp4" for take in takes)]
    if corpus.is_current and all((folder / name).is_file() for name in files):
        return
    log.info("No corpus was given: drawing %d synthetic clips for a demo", len(takes))
    with corpus.writing() as temporary_folder:
        for name, text in {_MARKER: "Drawn faces and synthetic voices.\n", **texts}.items():
            write_text(temporary_folder / name, text)
        map_grouped("Drawing the demo", partial(_render_clip, temporary_folder), takes, 1, jobs)


def has_synthetic_clips(videos: Iterable[Path]) -> bool:
    """Whether any of `videos` is in a demo corpus, even one that was moved or linked."""
    folders = {video.parent for video in videos}
    above = {parent for folder in folders for parent in folder.resolve().parents[:3]}
    return any((folder / _MARKER).is_file() for folder in above)


def _render_clip(folder: Path, take: ClipPlan) -> None:
    from avsr.corpora.demo.face import film
    from avsr.corpora.demo.voice import speak
    from avsr.media.write import write_clip

    video = folder / f"{take.clip}.mp4"
    video.parent.mkdir(parents=True, exist_ok=True)
    write_clip(video, film(take), speak(take))
