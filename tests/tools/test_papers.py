"""Packing a prepared corpus, and training on the unpacked copy."""

import numpy as np
import pytest

from avsr.data.archive import Archive
from avsr.recipe.layout import Layout
from tests import toy
from tools.benchmarks.studies import papers


@pytest.mark.slow
def test_a_packed_corpus_keeps_its_clips_and_is_trained_on(avsr, tmp_path, capsys):
    source, copy = toy.prepared(tmp_path / "a", no_face=["unseen0"]), Layout(tmp_path / "b")
    options = [f"--config={toy.SCALED}/compact.yaml", f"--grammar={source.out}/grammar.txt"]
    papers.main([str(source.out), *options, f"--pack={tmp_path}/toy.zip"])
    papers.main([str(copy.out), *options, f"--unpack={tmp_path}/toy.zip", "--set=train.epochs=2"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    assert {row[5] for row in rows} == {"v", "a", "av"} and {row[1] for row in rows} == {"2"}

    crops = source.crops(toy.STANDARD).relative_to(source.out)
    for index in (crops / "mouth.scp", crops / "found.scp", "dump/audio/audio.scp"):
        before, after = Archive(source.out / index), Archive(copy.out / index)
        assert list(before) == list(after)
        for key, array in before.items():
            assert (array.shape, array.dtype) == (after[key].shape, after[key].dtype)
            error = np.linalg.norm(array.astype(float) - after[key])
            assert error < 0.25 * np.linalg.norm(array.astype(float))
