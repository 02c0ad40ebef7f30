"""The page's pictures, as data URIs. Each carries a label, since pictures get copied out."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw

History = Sequence[Mapping[str, float]]  # one entry an epoch

_PANELS = {
    "Loss": {"train_loss": "train", "dev_loss": "dev"},
    "Dev WER (%)": {"dev_wer_v": "video", "dev_wer_a": "audio", "dev_wer_av": "both"},
}
_COLOURS = ("#2b6cb0", "#dd6b20", "#2f855a")
_STRIP_FRAMES = 12
_STRIP_HEIGHT = 72  # pixels


def training_curves(history: History, title: str) -> str:
    figure = Figure(figsize=(10, 3.2), dpi=130)
    figure.subplots_adjust(left=0.06, right=0.99, bottom=0.15, top=0.88, wspace=0.17)
    figure.suptitle(title, fontsize=10, parse_math=False)
    for axes, (quantity, lines) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        for (key, name), colour in zip(lines.items(), _COLOURS, strict=False):
            if points := [(each["epoch"], each[key]) for each in history if key in each]:
                axes.plot(*zip(*points, strict=True), ".-", color=colour, label=name, markersize=4)
        axes.set(xlabel="Epoch", ylabel=quantity, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e5e7eb")
        if axes.lines:
            axes.legend(frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None})
    return _data_uri(file, "png")


def crop_strip(crops: np.ndarray, synthetic: bool) -> str:
    """Evenly spaced frames of (T, H, W) or (T, H, W, 3), side by side."""
    frames = crops[np.linspace(0, len(crops) - 1, _STRIP_FRAMES).round().astype(int)]
    strip = Image.fromarray(np.concatenate(list(frames), axis=1))
    strip = strip.resize((strip.width * _STRIP_HEIGHT // strip.height, _STRIP_HEIGHT))
    if synthetic:
        draw = ImageDraw.Draw(strip)
        draw.text((3, 1), "SYNTHETIC", fill="white", stroke_width=2, stroke_fill="black")
    file = io.BytesIO()
    strip.save(file, format="jpeg", quality=85)
    return _data_uri(file, "jpeg")


def _data_uri(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
