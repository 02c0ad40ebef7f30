"""Pairing each video with the transcript beside it, in the language that is spoken."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from avsr.corpora.custom.paths import fold_name, is_video
from avsr.errors import UserError

SUBTITLES = (".srt", ".vtt", ".ass", ".ssa", ".sbv")
TRANSCRIPTS = (*SUBTITLES, ".txt")  # in order of preference

# ISO 639-1 codes, each with the three-letter codes and the name that file names also use.
_LANGUAGES = """ar ara arabic, bn ben bengali, cs ces cze czech, da dan danish, de deu ger german,
el ell gre greek, en eng english, es spa spanish, fa fas per persian, fi fin finnish,
fr fra fre french, he heb iw hebrew, hi hin hindi, hu hun hungarian, id ind indonesian,
it ita italian, ja jpn japanese, ko kor korean, nl nld dut dutch, no nor nb nob norwegian,
pl pol polish, pt por portuguese, ro ron rum romanian, ru rus russian, sv swe swedish,
ta tam tamil, th tha thai, tr tur turkish, uk ukr ukrainian, ur urd urdu, vi vie vietnamese,
zh zho chi chs cht chinese"""
_CODES = {name: row.split()[0] for row in _LANGUAGES.split(",") for name in row.split()}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]\w+)*")
_FLAGS = {"sdh", "cc", "default", "auto", "orig", "transcript", "forced"}


def files_beside(files: Iterable[Path], language: str = "") -> dict[Path, Path | None]:
    """Map each video among `files` to its transcript (`a.srt`, `a.mp4.srt`, `a.en.srt`) or None."""
    files = sorted(files)
    return {
        video: _choose(video, found, _CODES.get(language, language))
        for video, found in candidates(files).items()
    }


def candidates(files: list[Path]) -> dict[Path, dict[Path, str]]:
    """Each video's transcripts in all languages, each with its language code if it has one."""
    videos = [each for each in files if is_video(each)]
    names = {(x.parent, fold_name(name)) for x in videos for name in (x.stem, x.name)}
    found: dict[tuple[Path, str], dict[Path, str]] = defaultdict(dict)
    for path in files:
        if path.suffix.lower() in TRANSCRIPTS:
            readings = (x for x in _readings(path) if (path.parent, x[0]) in names)
            for name, code in readings:
                found[path.parent, name][path] = code
                break
    return {
        x: found[x.parent, fold_name(x.name)] or found[x.parent, fold_name(x.stem)] for x in videos
    }


def _readings(path: Path) -> Iterator[tuple[str, str]]:
    """The names of the videos that `path` may belong to, longest first, each with a language."""
    name, code = fold_name(path.stem), ""
    yield name, code
    while True:
        rest, _, last = name.rpartition(".")
        tag = _TAG.fullmatch(last)
        if not rest or not (tag or last in _CODES or last in _FLAGS):
            break
        if last not in _FLAGS:
            code = tag[1] if tag else last
            code = _CODES.get(code, code)
        name = rest
        yield name, code
    suffixed = re.fullmatch(r"(.+)[ _-]([a-z]+)", name)  # as in talk_en.srt
    if suffixed and suffixed[2] in _CODES and path.suffix.lower() in SUBTITLES:
        yield suffixed[1], _CODES[suffixed[2]]


def _choose(video: Path, found: dict[Path, str], language: str) -> Path | None:
    def of(code: str) -> list[Path]:
        return [path for path in found if found[path] == code]

    if not (fitting := of(language) or of("")):
        names = ", ".join(each.name for each in found)
        if language and any(len(code) == 2 for code in found.values()):
            raise UserError(
                f"{video}: has no transcript in the language '{language}', only {names}; "
                "add one, or correct --language"
            )
        if len(set(found.values())) > 1:
            raise UserError(
                f"{video}: has transcripts in several languages ({names}); "
                "name the spoken one, as in --language en"
            )
        fitting = list(found)
    return min(
        fitting,
        key=lambda path: (
            ".forced." in path.name.lower(),  # these hold only the foreign lines
            not path.name.startswith(video.stem),
            TRANSCRIPTS.index(path.suffix.lower()),
            len(path.name),
        ),
        default=None,
    )
