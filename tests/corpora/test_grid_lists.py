import pytest

from avsr.corpora.grid.lists import publisher, read_list
from avsr.errors import UserError
from tests.corpora.builders import put


@pytest.mark.parametrize(
    "text",
    [
        '{"s1": {"bbaf2n": true, "bbaf3s": false}, "s14": {"swwzzp": true}}',
        "s1/bbaf2n BIN BLUE AT F TWO NOW\ns14/swwzzp SET WHITE WITH Z ZERO PLEASE\n",
        "s1/video/mpg_6000/bbaf2n\ns14/video/mpg_6000/swwzzp",
        "\ufeff# test\r\n\r\n S1\\bbaf2n.MPG \r\ns14_swwzzp\r\ns14_swwzzp\r\n",
        '"/mnt/s3/my grid/s1_processed/bbaf2n.mpg"\rs14,swwzzp\r',
    ],
)
def test_every_format_names_the_same_clips(tmp_path, text):
    assert read_list(put(tmp_path, "list", text)) == {"s1_bbaf2n", "s14_swwzzp"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "names no clip"),
        ("s1/bbaf2n\ns1/bba", "list:2: 's1/bba' does not name one clip"),
        ("bbaf2n", "does not name one clip"),
        ("s1/bbaf2n, s1/bbaf3s", "does not name one clip"),
        ("s1 bbaf2n bbaf3s", "does not name one clip"),
        ("s1/" * 50_000, "does not name one clip"),
        ('{"s1": {"bbaf2n": true', "not JSON"),
        ('{"s1": {"bbaf2n": "false"}}', "not a test list"),
        ("[1]", "not a test list"),
    ],
    ids=range(9),
)
def test_a_wrong_list_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_list(put(tmp_path, "list", text))


@pytest.mark.parametrize(
    ("name", "authors"),
    [
        ("lipnet_overlapped.json", "LipNet"),
        ("vipl_overlapped.txt", "VIPL"),
        ("ma_overlapped.ref", "Ma et al."),
    ],
)
def test_published_lists_are_recognised_only_when_whole(real_data, name, authors):
    ids = read_list(real_data / "grid" / "splits" / name)
    assert len(ids) == 33 * 255
    assert publisher(ids) == authors
    assert publisher(sorted(ids)[1:]) is None
