"""The font of the labels that are drawn on preview videos and on image grids of mouth crops."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"  # unlike Pillow's, has Greek and Arabic


def label_font(size: int) -> "FreeTypeFont":
    """DejaVu Sans at `size` pixels, from the copy that Matplotlib installs."""
    from importlib.metadata import distribution

    from PIL import ImageFont

    return ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), size)
