"""The report's plots, as data URIs. Each has a title, so that it makes sense when copied out."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw

from avsr.score.confusions import ConfusionMatrix
from avsr.score.results import Result
from avsr.score.tables import STREAMS

History = Sequence[Mapping[str, float]]  # the losses and dev scores of each training epoch

MOST_LABELS = 60  # a confusion matrix with more labels is illegible at the width of a page

_PANELS = {
    "Loss": {"train_loss": "train", "dev_loss": "dev"},
    "Dev WER (%)": {f"dev_wer_{view}": name for view, name in STREAMS.items()},
    "Dev top-1 (%)": {f"dev_top1_{view}": name for view, name in STREAMS.items()},
}
_LONGEST_LABEL = 24
_TITLE_CHARACTERS_AN_INCH = 12
_COLOURS = ("#2b6cb0", "#dd6b20", "#2f855a")
_STRIP_FRAMES = 12
_STRIP_HEIGHT = 72  # pixels


@contextmanager
def _users_text() -> Iterator[None]:
    """Stop Matplotlib from reading `$` as a formula, and from warning of missing glyphs."""
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@_users_text()
def training_curves(history: History, title: str) -> str:
    """Plot the losses and the dev scores against the epoch."""
    figure = Figure(figsize=(10, 3.2), dpi=130)
    figure.subplots_adjust(left=0.06, right=0.99, bottom=0.15, top=0.88, wspace=0.17)
    figure.suptitle(title, fontsize=10)
    kept = {key for each in history for key in each}
    panels = {name: lines for name, lines in _PANELS.items() if name == "Loss" or kept & {*lines}}
    for at, (quantity, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), at)
        for (key, name), colour in zip(lines.items(), _COLOURS, strict=False):
            if points := [(each["epoch"], each[key]) for each in history if key in each]:
                axes.plot(*zip(*points, strict=True), ".-", color=colour, label=name, markersize=4)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(axes, "Epoch", quantity)
    return _png(figure)


@_users_text()
def noise_curves(results: Sequence[Result], title: str, measure: str) -> str:
    """Plot a score against SNR for one test set and noise. Clean scores are dotted lines."""
    figure = Figure(figsize=(5.2, 3.6), dpi=130)
    figure.subplots_adjust(left=0.12, right=0.98, bottom=0.13, top=0.86)
    axes = figure.add_subplot()
    _set_title(axes, title, figure.get_figwidth())
    for (view, name), colour in zip(STREAMS.items(), _COLOURS, strict=True):
        own = [each for each in results if each.streams == view]
        if points := sorted((x.snr, x.rate, *x.interval) for x in own if x.snr is not None):
            snrs, rates, lows, highs = np.array(points).T
            axes.plot(snrs, rates, "o-", color=colour, label=name, markersize=4, clip_on=False)
            axes.fill_between(snrs, lows, highs, color=colour, alpha=0.15, linewidth=0)
        for clean in (each for each in own if each.snr is None):
            axes.axhline(clean.rate, color=colour, linestyle=":", linewidth=1)
    axes.set_xticks(sorted({each.snr for each in results if each.snr is not None}))
    _finish(axes, "SNR (dB)", f"{measure} (%)")
    return _png(figure)


@_users_text()
def confusion_picture(matrix: ConfusionMatrix, title: str) -> str:
    """Plot a row-normalised confusion matrix. Above `MOST_LABELS` words it has no labels."""
    counts = np.array(list(matrix.rows.values()))
    labelled = len(matrix.labels) <= MOST_LABELS
    side = min(3.5 + 0.13 * len(counts), 10)  # inches
    figure = Figure(figsize=(side + 0.8, side), dpi=130, layout="constrained")
    axes = figure.add_subplot()
    _set_title(axes, title, side)
    shares = np.ma.masked_equal(100 * counts / counts.sum(1, keepdims=True), 0)
    # The scale starts below zero, so that a single mistake shows.
    image = axes.imshow(shares, "Blues", vmin=-30, vmax=100, interpolation="nearest")
    figure.colorbar(image, shrink=0.5, label="Share of the word's clips (%)").ax.set_ylim(0, 100)
    if labelled:
        said, heard = ([_short(x) for x in names] for names in (matrix.rows, matrix.labels))
        axes.set_yticks(range(len(said)), said, fontsize=8)
        axes.set_xticks(range(len(heard) + 1), [*heard, "(other)"], fontsize=8, rotation=90)
        axes.grid(color="#e5e7eb", linewidth=0.4, alpha=0.6)
    order = "" if labelled else " (the words in order)"
    axes.set(xlabel=f"Recognised{order}", ylabel=f"Said{order}")
    return _png(figure)


def _set_title(axes: Axes, title: str, inches: float) -> None:
    # Matplotlib's own wrapping parses text between two `$` as a formula, whatever the settings.
    axes.set_title(textwrap.fill(title, int(_TITLE_CHARACTERS_AN_INCH * inches)), fontsize=9)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e5e7eb")
    if axes.lines:
        axes.legend(frameon=False)


def _png(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None})
    return _data_uri(file, "png")


def crop_strip(crops: np.ndarray, synthetic: bool) -> str:
    """Evenly spaced mouth crops from (frames, height, width[, 3]), side by side in one JPEG."""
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
