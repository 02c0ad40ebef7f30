"""Separating spoken words from annotations such as `[laughs]`, and from labels such as `Ann:`.

Brackets hold sound descriptions, marks for words that could not be heard, and spoken asides.
The word lists are mostly English. If they cannot decide a case, a `doubt` string says why.
"""

import re
from collections import Counter
from collections.abc import Sequence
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
_UNINTELLIGIBLE = re.compile(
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
# Bracketed text is probably speech if it has a personal pronoun or continues the sentence.
_PERSONAL = re.compile(r"\b(?:i|me|my|we|us|our|you|your|please)\b")
_CONTINUES = re.compile(
    r"(?:and|or|but|if|not|which|who|that|this|it|as|so|because|though|although|like|for|at|by"
    r"|on|in|with|of|from|about|maybe|perhaps|well|yes|also|even|just|especially)\b"
)

_LABEL = re.compile(
    r"([->\u2013\s]{0,6})(?:[\[(][^\[\]()]{1,40}[\])] )?"  # as in "- [laughs] Ann: "
    r"([^\W\d][^:\uff1a!?]{0,49})(?::\s+|:$|\uff1a\s*)"
)
_LABEL_IN_LINE = re.compile(r"[.!?] ([^\W\d][^:.!?]{0,30}): ")
_REMARK = re.compile(r" [\[(][^\[\]()]*[\])]$")
_GENERIC = re.compile(
    r"(?:(?:unknown|unidentified|male|female) )?(?:speaker|spk|interviewer|interviewee|participant"
    r"|narrator|host|guest|man|woman|sprecher|[qa])[ _]?(?:\d+|[a-z])?",
    re.IGNORECASE,
)
# Capitalised words that open a sentence far more often than they name a person.
_NOT_NAMES = re.compile(
    r"note|step|rule|tip|question|answer|warning|caution|attention|remember|reminder|example"
    r"|chapter|part|lesson|section|number|point|option|fact|problem|solution|result|summary|update"
    r"|important|first|second|third|next|then|finally|again|now|today|here|look|listen|say|repeat"
    r"|ok|okay|yes|no|well|so|and|but|or|at|by|the|this|it|hello|hi|thanks|please|one|two|three",
    re.IGNORECASE,
)
_PARTICLES = {"de", "del", "da", "di", "du", "van", "von", "der", "bin", "al", "la", "le"}
_MIN_IN_A_MEETING = 3  # the fewest labelled passages for a file to count as a meeting transcript


class Spoken(NamedTuple):
    """The spoken words of a transcript."""

    text: str
    doubt: str  # why the text may not be what was said; empty if there is no such reason


def spoken_text(written: str) -> Spoken:
    """Remove markup and annotations from `written`, and join its lines."""
    text, doubts = _SONG.sub(" ", without_markup(written)), []

    def keep_or_remove(found: re.Match[str]) -> str:
        before, after = (
            text[max(0, found.start() - 20) : found.start()],
            text[found.end() : found.end() + 20],
        )
        kept, doubt = _classify_bracketed(found[0], _is_mid_sentence(before, after))
        doubts.extend([f"'{' '.join(found[0].split())[:60]}' {doubt}"] if doubt else [])
        return found[0] if kept else " "

    spoken = " ".join(_BRACKETED.sub(keep_or_remove, text).split())
    if unpaired := _UNPAIRED.search(spoken):
        doubts.append(f"'{unpaired[0]}' has no partner")
    return Spoken(spoken, doubts[0] if doubts else "")


def _is_mid_sentence(before: str, after: str) -> bool:
    return bool(re.search(r"\w[,;]? *\Z", before) and re.match(r"[,;]?\s*\w", after))


def _classify_bracketed(bracketed: str, mid_sentence: bool) -> tuple[bool, str]:
    """Whether to keep the bracketed text, and any reason for doubt."""
    written = bracketed[1:-1].strip()
    content = written.lower()
    is_sound = bool(_SOUND.search(content)) and len(content.split()) <= 5
    if mid_sentence and content.startswith(("a ", "the ")):  # "his gift (a ring) was lost"
        is_sound = False
    is_speech = bool(_PERSONAL.search(content) or (mid_sentence and _CONTINUES.match(content)))
    if bracketed.startswith("*"):  # emphasis, unless it names a sound
        return not is_sound or is_speech, ""
    if bracketed.startswith("((") or _UNINTELLIGIBLE.search(content):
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


class SpokenLines(NamedTuple):
    """One subtitle or paragraph, without its speaker labels."""

    lines: list[str]
    speakers: list[str]  # the labels that were removed
    doubt: str


def looks_like_name(text: str) -> bool:
    """Whether `text` is up to four capitalised words, such as `Doe, Sam (Guest)` or `Speaker 1`."""
    text = _REMARK.sub("", text)
    if is_generic(text):
        return True
    words = [word.strip("(),.") for word in text.split()]
    return (
        0 < len(words) <= 4
        and text[0].isupper()
        and not text.endswith((".", "!", "?", ","))
        and not _NOT_NAMES.fullmatch(words[0])
        and all(x[:1].isupper() or x.isdigit() or x in _PARTICLES for x in words)
    )


def is_generic(name: str) -> bool:
    """Whether a label such as `Speaker 1` tells people apart only within its own file."""
    return bool(_GENERIC.fullmatch(name))


def remove_labels(passages: Sequence[list[str]]) -> list[SpokenLines]:
    """Remove the speaker labels from the lines of each passage (subtitle or paragraph) of a file.

    Spoken text has colons too, so each label is judged together with the others in the file.
    """
    labels = [[_LABEL.match(line) for line in lines] for lines in passages]
    uses = Counter(label[2].strip() for found in labels for label in found if label)
    openers = Counter(found[0][2].strip() for found in labels if found and found[0])
    all_labelled = openers.total() == len(passages)
    participants = openers if all_labelled and _are_participants(openers) else Counter()
    has_labels = any(count > 1 and looks_like_name(name) for name, count in uses.items())

    def is_speaker(label: re.Match[str]) -> bool:
        name, said = label[2].strip(), label.string[label.end() :]
        if name in participants or is_generic(name):
            return True
        return (
            looks_like_name(name)
            and (
                all_labelled
                or uses[name] > 1
                or bool(label[1].strip())  # a dash or ">>" announces a new speaker
                or (said[:1].isupper() and (has_labels or name.isupper()))
            )
        )

    def may_be_speaker(name: str) -> bool:
        is_one_word = " " not in name and not _NOT_NAMES.fullmatch(name)
        opens_passages = name in openers and (all_labelled or uses[name] > 1)
        return looks_like_name(name) or (is_one_word and opens_passages)

    results = []
    for lines, found in zip(passages, labels, strict=True):
        spoken, speakers, doubt = [], [], ""
        for line, label in zip(lines, found, strict=True):
            if label and is_speaker(label):
                speakers.append(label[2].strip())
                line = line[label.end() :]
                label = None
            names = [*_LABEL_IN_LINE.findall(line), *([label[2].strip()] if label else [])]
            if name := next(filter(may_be_speaker, names), None):
                doubt = f"'{name}:' may be a speaker's name or spoken words"
            spoken.append(line)
        results.append(SpokenLines(spoken, list(dict.fromkeys(speakers)), doubt))
    return results


def _are_participants(uses: Counter[str]) -> bool:
    """Whether labels in any case or script, such as "bo's laptop", name people in a meeting.

    People speak more than once, unlike "Step 1" and "Step 2", and are not called "Say the word".
    """
    if uses.total() < _MIN_IN_A_MEETING or len(uses) > (uses.total() + 1) // 2:
        return False
    phrases = (
        name
        for name in uses
        if _NOT_NAMES.fullmatch(name) or (" " in name and name.split()[-1].islower())
    )
    return 2 * sum(uses[name] for name in phrases) < uses.total()
