"""The pages of the manual, and the commands and code on them."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "CONTRIBUTING.md", "docs/*.md", "egs/*/*.md")
    for path in sorted(ROOT.glob(pattern))
]

_SHELL = ("", "sh", "bash")
_IN_A_SENTENCE = re.compile(r"(avsr|python|pip|tensorboard|cp|\.|\S*run\.sh|tools/\S+) \S")
_SETTING = re.compile(r"cd [^&]*$|export |\w+=(\"[^\"]*\"|\S*)\s*(#.*)?$")
_COMMAND = re.compile(r".*<<'?(\w+)'?\n(?s:.*?)\n\1$|(?:.*\\\n)*.+", re.MULTILINE)


class Step(NamedTuple):
    page: str
    heading: str
    kind: str  # "command", "inline" (a command in a sentence), "python" or "yaml"
    text: str
    before: str = ""  # the `cd` and the variables of earlier lines in its block

    def __str__(self):
        return f"{self.page}#{self.heading}: {self.text}"


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def spans(page, kind):
    """The page's `code_inline`, `link_open` or `image` tokens."""
    return [x for token in tokens(page) for x in token.children or () if x.type == kind]


def headings(page):
    found = tokens(page)
    return [found[at + 1].content for at, x in enumerate(found) if x.type == "heading_open"]


@cache
def steps(page):
    found, heading, names = [], "", iter(headings(page))
    for token in tokens(page):
        if token.type == "heading_open":
            heading = next(names)
        elif token.type == "fence" and token.info in ("python", "yaml"):
            found.append(Step(page, heading, token.info, token.content))
        elif token.type in ("fence", "code_block") and token.info in _SHELL:
            found += [Step(page, heading, "command", *each) for each in _commands(token.content)]
        for span in token.children or ():
            if span.type == "code_inline" and _IN_A_SENTENCE.match(span.content):
                found.append(Step(page, heading, "inline", span.content))
    return found


def _commands(block):
    before = ""
    for match in _COMMAND.finditer(block):
        text = re.sub(r"(^|\s+)#.*|\\\n\s*", "", match[0])
        if _SETTING.match(text):
            before += f"{text}\n"
        elif text:
            yield text, before
