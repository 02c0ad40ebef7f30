"""Rules that depend on the writing system: case, spelling variants and spaces between words."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from avsr.errors import UserError

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, bopomofo and Han.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u312f\u31f0-\u31ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)
_UNSPACED_LETTER = re.compile(_UNSPACED)
_GAP = re.compile(f"(?<={_UNSPACED}) (?={_UNSPACED})")

# Optional Arabic diacritics: short vowels, shadda, sukun, the dagger alef and Quranic signs.
_HARAKAT = dict.fromkeys([*range(0x610, 0x61B), *range(0x64B, 0x653), 0x670, *range(0x6D6, 0x6EE)])
_VARIANTS = {
    # Alef with hamza, madda or wasla; alef maqsura and Persian yeh; teh marbuta; keheh.
    "ar": _HARAKAT
    | str.maketrans(
        "\u0623\u0625\u0622\u0671\u0649\u06cc\u0629\u06a9",
        "\u0627" * 4 + "\u064a\u064a\u0647\u0643",
    ),
    "fa": _HARAKAT | str.maketrans("\u064a\u0649\u0643", "\u06cc\u06cc\u06a9"),
}
_GREEK_MARKS = re.compile("(?<=[\u03b1-\u03c9])[\u0300-\u0345]+")

# ISO 639-1 codes, each with the three-letter codes and the name that it is also known by.
_LANGUAGES = """ar ara arabic, bn ben bengali, cs ces cze czech, da dan danish, de deu ger german,
el ell gre greek, en eng english, es spa spanish, fa fas per persian, fi fin finnish,
fr fra fre french, he heb iw hebrew, hi hin hindi, hu hun hungarian, id ind indonesian,
it ita italian, ja jpn japanese, ko kor korean, nl nld dut dutch, no nor nb nob norwegian,
pl pol polish, pt por portuguese, ro ron rum romanian, ru rus russian, sv swe swedish,
ta tam tamil, th tha thai, tr tur turkish, uk ukr ukrainian, ur urd urdu, vi vie vietnamese,
zh zho chi chs cht chinese"""
LANGUAGE_CODES = {name: row.split()[0] for row in _LANGUAGES.split(",") for name in row.split()}


def language_code(option: str | None) -> str:
    """Parse `--language`, giving `el` for `el`, `EL` or `el-GR`, and "" for None."""
    code = re.split("[-_]", option or "")[0].lower()
    if option is not None and (code == "gr" or not re.fullmatch("[a-z]{2,3}", code)):
        raise UserError(
            f"--language {option}: not a language code; write it like en, ar (Arabic) or el (Greek)"
        )
    return LANGUAGE_CODES.get(code, code) if len(code) == 3 else code


def lower_case(text: str, language: str) -> str:
    """Put NFC text in lower case, keeping Turkish dotted and dotless i apart."""
    dotless = "\u0131" if language in ("tr", "az") else "i"
    return text.replace("I", dotless).replace("\u0130", "i").lower()


def case_of(texts: Iterable[str]) -> Callable[[str], str]:
    """A function that converts text to the case of `texts`, if they are all upper or all lower."""
    text = " ".join(texts)
    return str.lower if text.islower() else str.upper if text.isupper() else str


def unify_spelling(text: str, language: str) -> str:
    """Remove the optional diacritics and letter variants of Arabic, Persian or Greek.

    `text` must be in lower case and in NFC.
    """
    if language == "el":
        bare = _GREEK_MARKS.sub("", unicodedata.normalize("NFD", text))
        return bare.replace("\u03c2", "\u03c3")
    return text.translate(_VARIANTS.get(language, {}))


def remove_unspaced_gaps(text: str) -> str:
    """Remove spaces between letters of scripts that are written without spaces."""
    return _GAP.sub("", text)


def is_unspaced(texts: Iterable[str]) -> bool:
    """Whether most of `texts` are in a script without spaces, so that WER means little."""
    votes = [3 * len(_UNSPACED_LETTER.findall(text)) > len(text) for text in texts]
    return 2 * sum(votes) > len(votes)
