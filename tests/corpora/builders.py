"""Small GRID-like trees. Stage 0 never opens a video, so a byte stands for one."""

from functools import cache
from itertools import product
from pathlib import Path
from random import Random

from avsr.corpora.grid.naming import SLOTS, sentence
from avsr.data.directory import Utterance

ALIGNMENT = (
    "0 23750 sil\r\n23750 29500 bin\r\n29500 34000 blue\r\n34000 35500 at\r\n35500 41000 f\r\n"
    "41000 42000 sp\r\n42000 47250 two\r\n47250 53000 now\r\n53000 74500 sil\r\n"
)


@cache
def clip_ids():
    ids = ["".join(characters) for characters in product(*SLOTS.values())]
    Random(0).shuffle(ids)
    return ids


def put(root, name, content="x"):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def utterances(**counts):
    ids = iter(clip_ids())
    return [
        Utterance(f"{speaker}_{clip}", speaker, " ".join(sentence(clip)), Path(f"{clip}.mpg"))
        for speaker, count in counts.items()
        for _, clip in zip(range(count), ids, strict=False)
    ]


def tree(root, **counts):
    for each in utterances(**counts):
        put(root, f"{each.speaker}/{each.video}")
    return root


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.stat().st_mtime_ns for path in files}
