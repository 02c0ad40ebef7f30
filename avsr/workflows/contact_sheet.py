"""A picture of some clips' crops, to see at a glance that they are right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from avsr.data.directory import Utterance
from avsr.files import replacing

_CLIPS, _FRAMES, _LABEL_WIDTH = 12, 12, 120


def write_contact_sheet(
    path: Path, mouths: Mapping[str, np.ndarray], utterances: Sequence[Utterance]
) -> None:
    """A row for each clip, taking the speakers in turn."""
    from PIL import Image, ImageDraw

    seen: Counter[str] = Counter()
    turns = []
    for utterance in utterances:
        if utterance.id in mouths:
            seen[utterance.speaker] += 1
            turns.append((seen[utterance.speaker], utterance.id))
    keys = sorted(key for _, key in sorted(turns)[:_CLIPS])
    if not keys:
        return
    clips = (mouths[key] for key in keys)
    rows = [np.hstack(clip[np.linspace(0, len(clip) - 1, _FRAMES).astype(int)]) for clip in clips]
    crops = Image.fromarray(np.vstack(rows))
    sheet = Image.new("RGB", (_LABEL_WIDTH + crops.width, crops.height), "white")
    sheet.paste(crops, (_LABEL_WIDTH, 0))
    for row, key in enumerate(keys):
        middle = (row + 0.5) * crops.height / len(keys)
        ImageDraw.Draw(sheet).text((8, middle), key, "black", anchor="lm", font_size=14)
    with replacing(path) as draft:
        sheet.save(draft)
