"""Parsing the markup and time stamps that editors, subtitle tools and spreadsheets write."""

import html
import re
from collections.abc import Iterable

from avsr.errors import UserError

_LINE_BREAK = re.compile(r"<br ?/?>|</(?:p|div)>", re.IGNORECASE)
# Only what is certainly a tag is matched, so that "x<y and y>z" stays text.
_MARKUP = re.compile(
    r"""
      <rt>[^<]*                                     # the pronunciation above a ruby base
    | <\ ?/?\ ?(?:[abcipqsuv]|em|strong|span|div|font|ruby|su[bp]|mark|small|big|o:p)
        (?:\.[^\s<>]*)?\ ?>
    | </[a-z][\w.:]*>
    | <[a-z][\w:]*\ [^<>=]{1,40}=[^<>]{0,500}>(?<!\ >)  # with attributes
    | (?<![^\W_])<(?:v|lang)(?:\.[^\s<>]*)?\ [^<>]{1,200}>
    | <\d+:\d\d[\d:.]*>                             # a word's time in WebVTT
    | \{\\[^{}]*\}                                  # a SubStation style
    | \x1b\[[\d;]*m                                 # a terminal's colour
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ENTITY = re.compile(r"&#?\w{1,30};")
_TIME = re.compile(
    r"(?:(?:(?P<hours>\d{1,9}):)?(?P<minutes>\d{1,9}):(?=[0-5]?\d(?!\d)))?"
    r"(?=[.,]?\d)(?P<seconds>\d{0,12})(?:[.,](?P<fraction>\d*))? ?s?"
)
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE][+-]?\d\d?")


def without_markup(text: str) -> str:
    """`text` without HTML tags and entities, subtitle styles and terminal colours."""
    text = _MARKUP.sub("", _LINE_BREAK.sub(" ", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def parse_time(text: str, where: str, unpadded: bool = False) -> float:
    """Seconds, from `62.5`, `62,5`, `1:02.5` or `00:01:02,5`.

    `unpadded` means that the file omits leading zeros, so `0:0:12.80` is 12.080 seconds.
    `where` is the file and line, for the error message.
    """
    if _EXPONENT.fullmatch(text.strip()):
        return round(float(text.replace(",", ".")), 3)
    if not (time := _TIME.fullmatch(text.strip())):
        raise UserError(f"{where}: '{text}' is not a time; write it like 62.5 or 00:01:02,5")
    fraction = (time["fraction"] or "0").zfill(3 if unpadded and time["hours"] else 0)
    hours, minutes, seconds = (int(time[x] or 0) for x in ("hours", "minutes", "seconds"))
    return round(3600 * hours + 60 * minutes + seconds + float(f"0.{fraction}"), 3)


def are_unpadded(times: Iterable[str]) -> bool:
    """Whether a file's times omit leading zeros, even in the milliseconds, as in Microsoft Teams.

    The whole file is judged, because `0:10:12.80` alone could also be in hundredths of a second.
    """
    found = (_TIME.fullmatch(each.strip()) for each in times)
    rows = [time.groups("") for time in found if time and time["hours"]]
    if any(len(field) > 1 and field.startswith("0") for row in rows for field in row):
        return False
    has_single_digit = any(1 in (len(minutes), len(seconds)) for _, minutes, seconds, _ in rows)
    return has_single_digit or len({len(row[-1]) for row in rows if row[-1]}) > 1
