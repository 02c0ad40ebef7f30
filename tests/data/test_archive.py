import pickle

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from avsr.data.archive import Archive, write_archive
from avsr.errors import UserError

keys = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=4)
arrays = npst.arrays(
    st.sampled_from([np.uint8, np.int16, bool]),
    npst.array_shapes(max_dims=4, min_side=0, max_side=3),
)


class Touches:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@given(st.dictionaries(keys, arrays, max_size=4))
def test_arrays_are_read_back_after_their_folder_has_moved(tmp_path_factory, written):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder / "mouth.scp", written)
    archive = Archive(folder.rename(f"{folder} moved: é") / "mouth.scp")
    archive = pickle.loads(pickle.dumps(archive))  # as a worker gets it
    assert list(archive) == sorted(written) and len(archive) == len(written) and "-" not in archive
    for key, array in written.items():
        np.testing.assert_array_equal(archive[key], array, strict=True)


def test_kaldiio_reads_ours_from_within_their_folder(tmp_path, monkeypatch):
    written = {"é": np.arange(6, dtype=np.int16), "b": np.ones((70, 32, 32), np.uint8)}
    write_archive(tmp_path / "ours.scp", written)
    monkeypatch.chdir(tmp_path)
    np.testing.assert_equal(dict(kaldiio.load_ark("ours.ark")), written)
    np.testing.assert_equal(dict(kaldiio.load_scp("ours.scp")), written)


@pytest.mark.parametrize("form", ["pickle", "numpy"])
def test_nothing_is_unpickled(tmp_path, form):
    entry = np.array([Touches(tmp_path / "ran")])
    index = tmp_path / "a.scp"
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": entry}, scp=str(index), write_function=form)
    with pytest.raises(UserError, match=r"a\.ark: cannot read 'a'"):
        Archive(index)["a"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("entry", ["touch {} |", "| touch {}", "touch {} |:0"])
def test_no_command_is_run(tmp_path, entry):
    (tmp_path / "a.scp").write_text("a " + entry.format(tmp_path / "ran"))
    with pytest.raises(UserError):
        Archive(tmp_path / "a.scp")["a"]
    assert not (tmp_path / "ran").exists()


def test_an_archive_that_is_cut_short_is_named(tmp_path):
    write_archive(tmp_path / "a.scp", {"a": np.arange(20, dtype=np.int16)})
    archive, whole = Archive(tmp_path / "a.scp"), (tmp_path / "a.ark").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "a.ark").write_bytes(whole[:size])
        with pytest.raises(UserError, match=r"a\.ark: cannot read 'a'"):
            archive["a"]
