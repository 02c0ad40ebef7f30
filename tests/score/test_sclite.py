import random

import pytest

from avsr.data.table import write_table
from avsr.score.files import score_files
from tests.score.experiment import garble, sentence
from tests.score.sclite import COMMAND, sclite

pytestmark = pytest.mark.skipif(COMMAND is None, reason="needs sclite (Debian package sctk)")


def write_pair(folder, references, hypotheses):
    write_table(folder / "ref", dict(enumerate(references)))
    write_table(folder / "hyp", dict(enumerate(hypotheses)))
    return folder / "ref", folder / "hyp"


def test_word_errors_equal_sclites(tmp_path):
    rng = random.Random(0)
    references = [sentence(rng) for _ in range(500)]
    hypotheses = [garble(text, 0.3, rng) for text in references]
    files = write_pair(tmp_path, [*references, "a b", "", "É (x)"], [*hypotheses, "", "c", "é (x)"])
    ours, theirs = score_files(*files), sclite(*files)
    assert (ours.words, ours.errors) == (theirs.length, theirs.errors)
    letters = sclite(*files, characters=True)
    assert ours.characters == letters.length
    assert ours.character_errors <= letters.errors <= 1.01 * ours.character_errors


def test_sclites_weights_can_choose_a_longer_alignment(tmp_path):
    files = write_pair(tmp_path, ["a b c d e"], ["x y z a b"])
    assert score_files(*files).errors == 5
    assert sclite(*files) == (5, 6, 0, 3, 3)
