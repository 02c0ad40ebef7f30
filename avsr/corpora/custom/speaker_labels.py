"""Finding and removing speaker labels in transcripts, as in `Ann Lee: Good morning`."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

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
_MIN_IN_A_MEETING = 3  # labelled passages


class SpokenLines(NamedTuple):
    """A cue or a paragraph, without its labels."""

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
    """Remove the speaker labels from the lines of each cue or paragraph of one file.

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
