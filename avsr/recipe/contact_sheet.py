"""A contact sheet: one picture of sample mouth crops, for checking them by eye."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from avsr.data.directory import Utterance
from avsr.files import replacing
from avsr.io.fonts import label_font

_CLIPS, _FRAMES, _MARGIN = 12, 12, 8


def write_contact_sheet(
    path: Path, mouths: Mapping[str, np.ndarray], utterances: Sequence[Utterance]
) -> None:
    """Write a picture with a row of frames for each of 12 clips, spread over the speakers."""
    from PIL import Image, ImageDraw

    seen: Counter[str] = Counter()
    rank_and_id = []
    # Shuffled, since neighbouring ids are often one word or one recording.
    for utterance in sorted(utterances, key=lambda each: zlib.crc32(each.id.encode())):
        if utterance.id in mouths:
            seen[utterance.speaker] += 1
            rank_and_id.append((seen[utterance.speaker], utterance.id))
    keys = sorted(key for _, key in sorted(rank_and_id)[:_CLIPS])
    if not keys:
        return
    clips = (mouths[key] for key in keys)
    rows = [np.hstack(clip[np.linspace(0, len(clip) - 1, _FRAMES).astype(int)]) for clip in clips]
    crops = Image.fromarray(np.vstack(rows))
    font = label_font(13)
    label_width = 2 * _MARGIN + round(max(map(font.getlength, keys)))
    sheet = Image.new("RGB", (label_width + crops.width, crops.height), "white")
    sheet.paste(crops, (label_width, 0))
    for row, key in enumerate(keys):
        middle = (row + 0.5) * crops.height / len(keys)
        ImageDraw.Draw(sheet).text((_MARGIN, middle), key, "black", font, "lm")
    with replacing(path) as draft:
        sheet.save(draft)
