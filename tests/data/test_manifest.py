import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.manifest import Manifest, Published, Split, protocol_directory
from avsr.data.overlap import check_disjoint
from avsr.data.table import write_table
from avsr.errors import UserError

SPLIT = Split(name="partial", protocols=["overlapped", "unseen"], comparable=False, note="Å")
clips = st.sets(st.tuples(st.sampled_from("abc"), st.integers(0, 3)), min_size=1, max_size=2)


def test_a_manifest_is_read_back(tmp_path):
    figure = Published(system="LipNet", protocol="unseen", streams="v", wer=11.4)
    manifest = Manifest(corpus="grid", synthetic=False, splits=[SPLIT], published=[figure])
    manifest.write(tmp_path)
    assert Manifest.read(tmp_path) == manifest


def test_a_missing_manifest_points_to_stage_0(tmp_path):
    with pytest.raises(UserError, match="run stage 0"):
        Manifest.read(tmp_path)


def test_a_damaged_manifest_is_named(tmp_path):
    (tmp_path / "corpus.json").write_text('{"corpus": "gr')
    with pytest.raises(UserError, match=r"corpus\.json"):
        Manifest.read(tmp_path)


def is_refused(data, train, dev, overlapped, unseen):
    folders = [data / SPLIT.name / "train", data / SPLIT.name / "dev"]
    folders += [protocol_directory(data, SPLIT.name, name) for name in SPLIT.protocols]
    for folder, members in zip(folders, (train, dev, overlapped, unseen), strict=True):
        write_table(folder / "utt2spk", {f"{who}_{number}": who for who, number in members})
    try:
        check_disjoint(data, SPLIT)
    except UserError:
        return True
    return False


@given(clips, clips, clips, clips)
def test_a_split_is_refused_exactly_when_it_leaks(tmp_path_factory, train, dev, overlapped, unseen):
    speakers = {who for who, _ in train | dev} & {who for who, _ in unseen}
    leaks = bool(train & dev or (train | dev) & overlapped or speakers)
    assert is_refused(tmp_path_factory.mktemp("data"), train, dev, overlapped, unseen) == leaks


@pytest.mark.parametrize(("speaker", "refused"), [("a", True), ("b", True), ("c", False)])
def test_only_the_unseen_protocol_needs_new_speakers(tmp_path, speaker, refused):
    assert is_refused(tmp_path, {("a", 0)}, {("b", 0)}, {("a", 1)}, {(speaker, 2)}) == refused
