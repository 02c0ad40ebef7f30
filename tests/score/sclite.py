"""Error counts from SCTK's sclite. To compare on a run: python -m tests.score.sclite REF HYP"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from avsr.score.counts import words_of
from avsr.score.files import read_transcripts, score_files

# Debian keeps SCTK's programs behind one command.
COMMAND = next((c for c in (["sclite"], ["sctk", "sclite"]) if shutil.which(c[0])), None)


class Counts(NamedTuple):
    length: int
    errors: int
    substitutions: int
    deletions: int
    insertions: int


def sclite(ref, hyp, characters=False):
    """Counts over two Kaldi text files, of words or of characters (spaces among them)."""
    ids, *sides = read_transcripts(Path(ref), Path(hyp))
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in zip(("ref", "hyp"), sides, strict=True):
            lines = (f"{_tokens(text, characters)} (all_{n})\n" for n, text in enumerate(texts))
            Path(folder, name).write_text("".join(lines))
        options = ["-r", "ref", "trn", "-h", "hyp", "trn", "-i", "rm", "-o", "pra", "stdout"]
        output = subprocess.check_output([*COMMAND, *options], cwd=folder, text=True)
    rows = re.findall(r"^Scores: \(#C #S #D #I\) (\d+) (\d+) (\d+) (\d+)", output, re.MULTILINE)
    assert len(rows) == len(ids), output
    right, swapped, deleted, added = (sum(map(int, each)) for each in zip(*rows, strict=True))
    return Counts(right + swapped + deleted, swapped + deleted + added, swapped, deleted, added)


def _tokens(text, characters):
    """In hexadecimal, since sclite folds case and gives `{`, `(` and `@` meanings of their own."""
    words = words_of(text)
    return " ".join(token.encode().hex() for token in (" ".join(words) if characters else words))


if __name__ == "__main__":
    ref, hyp = map(Path, sys.argv[1:])
    print(score_files(ref, hyp).summary())
    for name, counts in (("WER", sclite(ref, hyp)), ("CER", sclite(ref, hyp, characters=True))):
        print(f"sclite {name} {100 * counts.errors / counts.length:.2f} {counts}")
