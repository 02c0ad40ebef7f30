"""Reading lists of GRID's "overlapped" test clips: held-out clips of the training speakers."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from avsr.corpora.grid.naming import CLIP_ID, speaker_named, utterance_id
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.cache import fingerprint

# The authors of each published list, by the hash of its sorted utterance ids.
_PUBLISHED = {
    "f4ea0acac2b448ab": "LipNet",
    "8bea77a756038bc4": "VIPL",
    "0ace3a1290267c6e": "Ma et al.",
}
_SEPARATORS = re.compile("[^a-z0-9]+")


def read_list(path: Path) -> frozenset[str]:
    """Return the utterance ids in LipNet's JSON, or in a file of lines such as `s1/bbaf2n`."""
    text = read_text(path).lower()
    ids = set()
    for place, entry in _json_entries(path, text) if _is_json(text) else _lines(path, text):
        fields = _SEPARATORS.split(entry)
        clips = [field for field in fields if CLIP_ID.fullmatch(field)]
        # The last speaker before the clip, as in /mnt/s3/grid/s1/video/mpg_6000/bbaf2n.mpg.
        before = fields[: fields.index(clips[0])] if len(clips) == 1 else []
        speaker = next(filter(None, map(speaker_named, reversed(before))), None)
        if speaker is None:
            raise UserError(
                f"{place}: {entry[:60]!r} does not name one clip; write it like s1/bbaf2n"
            )
        ids.add(utterance_id(speaker, clips[0]))
    if not ids:
        raise UserError(f"{path}: names no clip; write one a line, like s1/bbaf2n")
    return frozenset(ids)


def publisher(ids: Iterable[str]) -> str | None:
    """Return the authors who published exactly this test list, or None."""
    return _PUBLISHED.get(fingerprint(sorted(ids)))


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _lines(path: Path, text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            yield f"{path}:{number}", line


def _json_entries(path: Path, text: str) -> Iterator[tuple[str, str]]:
    try:
        speakers = json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}:{error.lineno}: not JSON ({error.msg}); correct the file"
        ) from None
    wrong_shape = UserError(f'{path}: not a test list; write it like {{"s1": {{"bbaf2n": true}}}}')
    if not isinstance(speakers, dict):
        raise wrong_shape
    for speaker, clips in speakers.items():
        if not isinstance(clips, dict) or any(flag not in (True, False) for flag in clips.values()):
            raise wrong_shape
        yield from ((str(path), f"{speaker}/{clip}") for clip in clips if clips[clip])
