"""Writing the demo corpus: `sN/<clip>.mp4` and `alignments/sN/<clip>.align`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.corpora.demo.script import Take
from avsr.corpora.grid.naming import TICKS_PER_SECOND
from avsr.files import write_text
from avsr.parallel import run_jobs
from avsr.stages import fingerprint, producing, stamp_of

_MARKER = "SYNTHETIC.txt"


def generate_demo(folder: Path, takes: list[Take], jobs: int | None) -> None:
    # The clips are a function of the takes and of the code that draws and speaks them.
    code = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    stamp = fingerprint(code, [(take.clip, take.seed) for take in takes])
    whole = all(path.is_file() for take in takes for path in _files(folder, take))
    if whole and (folder / _MARKER).is_file() and stamp_of(folder) == stamp:
        return
    log.info("No corpus was given: drawing %d synthetic clips for a demo", len(takes))
    with producing(folder, stamp) as draft, progress("Drawing the demo", len(takes)) as advance:
        for _ in run_jobs(partial(_record, draft), takes, jobs):
            advance(1)
        write_text(draft / _MARKER, "Drawn faces and synthetic voices, made by avsr prepare.\n")


def has_demo_clips(videos: Iterable[Path]) -> bool:
    """Whether any of `videos` lies in a demo corpus, wherever that has been moved or linked."""
    folders = {video.parent for video in videos}
    return any((folder.resolve().parent / _MARKER).is_file() for folder in folders)


def _files(folder: Path, take: Take) -> tuple[Path, Path]:
    """The video and the alignment."""
    speaker = take.speaker.name
    return (
        folder / speaker / f"{take.clip}.mp4",
        folder / "alignments" / speaker / f"{take.clip}.align",
    )


def _record(folder: Path, take: Take) -> None:
    from avsr.corpora.demo.face import film
    from avsr.corpora.demo.voice import speak
    from avsr.media.write import write_clip

    video, alignment = _files(folder, take)
    video.parent.mkdir(exist_ok=True)
    write_clip(video, film(take), speak(take))
    write_text(alignment, _alignment(take))


def _alignment(take: Take) -> str:
    rows, now = [], 0.0
    for word, start, end in take.words:
        if start > now:
            rows.append((now, start, "sp" if now else "sil"))
        rows.append((start, end, word))
        now = end
    rows.append((now, take.frames / FPS, "sil"))
    return "".join(
        f"{round(start * TICKS_PER_SECOND)} {round(end * TICKS_PER_SECOND)} {word}\n"
        for start, end, word in rows
    )
