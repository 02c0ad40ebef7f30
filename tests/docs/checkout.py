"""A scratch copy of the recipes, in which a page's commands are typed."""

import re
import shutil

from tests.docs import terminal
from tests.docs.pages import ROOT
from tests.docs.placeholders import WORDS

# Where a page's `./run.sh` is, if the page is not in a recipe's folder and this is not GRID's.
_RECIPES = {
    "docs/words.md": "egs/grid_words",
    "docs/lrs.md": "egs/lrs3",
}
_WORD = re.compile(r"(?<![\w./~-])[\w./~-]+")


class Checkout:
    def __init__(self, top):
        self.top = top
        (top / "tools").mkdir(parents=True)
        for path in (ROOT / "tools").iterdir():
            if path.name not in ("venv", "uv", "setup.sh"):
                (top / "tools" / path.name).symlink_to(path)
        terminal.install(top / "bin")
        terminal.install(top / "tools/venv/bin")
        for script in ROOT.glob("egs/*/run.sh"):
            recipe = top / "egs" / script.parent.name
            recipe.mkdir(parents=True)
            for path in script.parent.glob("*.sh"):
                shutil.copy(path, recipe)
            if (script.parent / "conf").exists():
                (recipe / "conf").symlink_to(script.parent / "conf")

    def folder(self, page):
        """The page's recipe, from which the top folder's paths work too."""
        own = page.rpartition("/")[0] if page.startswith("egs/") else "egs/grid"
        folder = self.top / _RECIPES.get(page, own)
        for name in ("egs", "tools"):
            if not (folder / name).exists():
                (folder / name).symlink_to(self.top / name)
        return folder

    def type_in(self, step, line, execute):
        folder = self.folder(step.page)
        return terminal.type_in(step.before + line, folder, self.top / "bin", execute)


def rewrite_words(text, rewrite):
    return _WORD.sub(lambda match: rewrite(match[0]), text)


def as_typed(step):
    """With its optional parts, and a value for each word that stands for one."""
    text = re.sub(r"\[(--[^]]*)\]", r"\1", step.text)
    text = re.sub(r"^(?=tools/\S+\.py)", "python ", text)
    text = text.replace("tools/benchmark.sh", "python -m tools.benchmarks")  # which it runs
    return rewrite_words(text, lambda word: WORDS.get(word, word))
