"""Separating spoken words from a transcriber's annotations, such as `[laughs]`.

Brackets hold sound descriptions, marks for words that could not be heard, and spoken asides.
The word lists are mostly English. Where they do not settle the matter, the text is in doubt.
"""

import re
from typing import NamedTuple

from avsr.corpora.custom.text_formats import without_markup

_SONG = re.compile(r"[♪♫][^♪♫]*[♪♫]|[♪♫].*\Z")
_BRACKETED = re.compile(
    r"""
      \[[^\[\]]*\] | \uff3b[^\uff3b\uff3d]*\uff3d | 【[^【】]*】 | \{[^{}]*\}
    | \(\([^()]*\)\) | [(\uff08][^()\uff08\uff09]*[)\uff09]
    | (?<![^\W_])<[^\W\d][^<>]*(?<!\s)>(?![^\W_])
    | (?<![^\W_])\*[^\s*][^*\n]*\*
    """,
    re.VERBOSE,
)
_UNPAIRED = re.compile(r"[\[\]♪♫]")
_TIME_STAMP = re.compile(r"\d+:\d\d[\d:.,\s>\u2013-]*")
_UNHEARD = re.compile(
    r"^\W*\?\W*$|^(?:x{2,}|unk|spn|foreign)$|inaudib|unintelligib|indistinct|indiscernib|unclear"
    r"|incomprehensib|cross.?talk|overlapping|mumbl|bleep|censored|expletive|\bspeak(?:s|ing)\b"
    r"|foreign language|unverst|ininteligib|^\W*_+\W*$"
)
_SOUND = re.compile(
    r"""\b(?:
      (?:laugh|chuckl|giggl|snicker|cough|sigh|gasp|groan|grunt|moan|sniff|sniffl|sneez|sob|sobb
        |scream|shout|yell|whisper|whistl|hum|humm|sing|cheer|clap|clapp|applaud|boo|breath|exhal
        |inhal|scoff|snort|yawn|pant|gulp|stammer|stutter|paus|ring|beep|buzz|bang|knock|slam
        |slamm|creak|click|crash|thud|bark|rustl|rumbl|chim|honk|smack|nod|nodd|smil|shrug|chirp
        |splash|squeak|clatter|roar|growl|whimper|wail)(?:e|s|es|ed|ing)?
    | laughter|applause|music|noises?|silence|sil|static|cries|crying|throat|footsteps|gunshots?
    | door|thunder|sirens?|explosion|chatter|blank.audio|no.speech|sic|off.screen
    | voice.?over|v\.o|o\.s
    | musik|musique|m[uú]sica|muziek|lachen|lacht|gelächter|applaus|rires?|applaudissements
    | risas?|risos|risate|aplausos|applausi|музыка|смех|аплодисменты|موسيقى|ضحك|تصفيق
    | 笑|笑い|笑声|拍手|掌声|音楽|音乐|음악|웃음|박수|संगीत
    )\b""",
    re.VERBOSE,
)
# Descriptions are impersonal, and a spoken aside often continues its sentence.
_PERSONAL = re.compile(r"\b(?:i|me|my|we|us|our|you|your|please)\b")
_CONTINUES = re.compile(
    r"(?:and|or|but|if|not|which|who|that|this|it|as|so|because|though|although|like|for|at|by"
    r"|on|in|with|of|from|about|maybe|perhaps|well|yes|also|even|just|especially)\b"
)


class Spoken(NamedTuple):
    """The spoken words of a transcript."""

    text: str
    doubt: str  # why the text may not be what was said; empty if there is no such reason


def spoken_text(written: str) -> Spoken:
    """Remove markup and annotations from `written`, and join its lines."""
    text, doubts = _SONG.sub(" ", without_markup(written)), []

    def judge(found: re.Match[str]) -> str:
        before, after = (
            text[max(0, found.start() - 20) : found.start()],
            text[found.end() : found.end() + 20],
        )
        kept, doubt = _judge(found[0], _is_mid_sentence(before, after))
        doubts.extend([f"'{' '.join(found[0].split())[:60]}' {doubt}"] if doubt else [])
        return found[0] if kept else " "

    spoken = " ".join(_BRACKETED.sub(judge, text).split())
    if unpaired := _UNPAIRED.search(spoken):
        doubts.append(f"'{unpaired[0]}' has no partner")
    return Spoken(spoken, doubts[0] if doubts else "")


def _is_mid_sentence(before: str, after: str) -> bool:
    return bool(re.search(r"\w[,;]? *\Z", before) and re.match(r"[,;]?\s*\w", after))


def _judge(bracketed: str, mid_sentence: bool) -> tuple[bool, str]:
    """Whether to keep the bracketed text, and any reason for doubt."""
    written = bracketed[1:-1].strip()
    content = written.lower()
    is_sound = bool(_SOUND.search(content)) and len(content.split()) <= 5
    if mid_sentence and content.startswith(("a ", "the ")):  # "his gift (a ring) was lost"
        is_sound = False
    is_speech = bool(_PERSONAL.search(content) or (mid_sentence and _CONTINUES.match(content)))
    if bracketed.startswith("*"):  # emphasis, unless it names a sound
        return not is_sound or is_speech, ""
    if bracketed.startswith("((") or _UNHEARD.search(content):
        return False, "marks speech whose words are missing or uncertain"
    if not any(map(str.isalnum, content)) or (is_sound and not is_speech):
        return False, ""
    if bracketed[0] in "(\uff08":
        if is_speech and not is_sound:
            return True, ""
        is_description = written.isupper() and " " in written and not mid_sentence
        if is_description or (_TIME_STAMP.fullmatch(content) and content.startswith("0")):
            return False, ""
    # Other brackets are by convention not speech, but editors also put guessed words in them.
    elif _TIME_STAMP.fullmatch(content) or not (
        is_speech or content.endswith("?") or (mid_sentence and not written.isupper())
    ):
        return False, ""
    return True, "may or may not have been spoken"
