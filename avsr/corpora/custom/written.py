"""Text and times as editors and spreadsheets save them."""

import codecs
import html
import re
from pathlib import Path

from avsr.errors import UserError

_LARGEST = 500 * 2**20  # bytes
_LINE_END = re.compile(r"\r*\n|\r")
_MARKUP = re.compile(r"<rt>[^<]*|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}|\x1b\[[\d;]*m")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):(?=[0-5]?\d(?!\d)))?(\d+(?:[.,]\d*)?|[.,]\d+) ?s?")


def read_written(path: Path) -> str:
    """With plain line ends. Only a byte-order mark tells an encoding; none is guessed."""
    try:
        if path.stat().st_size > _LARGEST:
            raise UserError(f"{path}: is over {_LARGEST >> 20} MB, too large for text; split it")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from None
    encoding = "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8"
    text = _LINE_END.sub("\n", data.decode(encoding, "replace"))
    if odd := re.search("[\0\ufffd]", text):
        line = text.count("\n", 0, odd.start()) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text, or damaged; save the file as UTF-8")
    # Joined files have a mark at each join, and old ones end in Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x1a")


def without_markup(text: str) -> str:
    """Of HTML, of subtitle styles and of a terminal's colours."""
    return html.unescape(_MARKUP.sub("", re.sub(r"(?i)<br ?/?>|</p>", " ", text)))


def parse_time(text: str, where: str) -> float:
    """Seconds, from `62.5`, `62,5`, `1:02.5` or `00:01:02,5`."""
    if not (found := _TIME.fullmatch(text.strip())):
        raise UserError(f"{where}: '{text}' is not a time; write it like 62.5 or 00:01:02,5")
    hours, minutes, seconds = (float((each or "0").replace(",", ".")) for each in found.groups())
    return round(3600 * hours + 60 * minutes + seconds, 3)
