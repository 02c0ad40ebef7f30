import pytest

from avsr.corpora.grid.reader import read_grid
from avsr.errors import UserError
from tests.corpora.builders import ALIGNMENT, put

TEXT = "bin blue at f two now"


@pytest.mark.parametrize(
    ("video", "alignment", "corpus"),
    [
        ("s1/bbaf2n.mpg", "alignments/s1/bbaf2n.align", ""),
        ("s1/bbaf2n.mpg", "alignments/s13/bbaf2n.align", ""),
        ("s1/video/mpg_6000/bbaf2n.mpg", "s1/align/bbaf2n.align", ""),
        ("s1_processed/bbaf2n.mpg", "s1_processed/align/bbaf2n.align", ""),
        ("video/s1/s1/bbaf2n.webm", "align/bbaf2n.align", ""),
        ("my videos/S01/BBAF2N.MOV", "align/BBAF2N.ALIGN", ""),
        ("s1/bbaf2n.mkv", "s1/align/bbaf2n.align", "s1"),
        ("s1/bbaf2n.mpg", "alignments/s7/bbaf2n.align", "s1"),
        ("s1/video/mpg_6000/bbaf2n.mpg", "s1/align/bbaf2n.align", "s1/video/mpg_6000"),
        ("s3/grid/s1/bbaf2n.mpg", "s3/grid/align/bbaf2n.align", "s3/grid"),
    ],
)
def test_every_layout_gives_the_same_utterance(tmp_path, caplog, video, alignment, corpus):
    path = put(tmp_path, video)
    put(tmp_path, alignment, ALIGNMENT)
    for junk in ("Thumbs.db", "._bbaf2n.mpg", "bbaf2n.wav", "__MACOSX/s2/bbaf3s.mpg"):
        put(path.parent, junk)
    (utterance,) = read_grid(tmp_path / corpus)
    assert (utterance.id, utterance.speaker, utterance.text) == ("s1_bbaf2n", "s1", TEXT)
    assert utterance.video == path
    assert utterance.words[0] == ("bin", 0.95, 1.18)
    assert [each.word for each in utterance.words] == TEXT.split()
    assert not caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "",
        "<html>",
        ALIGNMENT[:60],
        ALIGNMENT.replace("blue", "red"),
        ALIGNMENT.replace("29500 34000", "29500 29500"),
        ALIGNMENT.replace("29500 34000", "20000 34000"),
        "".join(f"{9 * i} {9 * i + 9} {word}\n" for i, word in enumerate(TEXT.split())),
    ],
)
def test_a_bad_alignment_costs_only_the_timings(tmp_path, caplog, content):
    put(tmp_path, "s1/bbaf2n.mpg")
    put(tmp_path, "s1/bbaz9s.mpg")
    put(tmp_path, "align/bbaf2n.align", content)
    found = read_grid(tmp_path)
    assert [(u.text, u.words) for u in found] == [(TEXT, ()), ("bin blue at z nine soon", ())]
    assert "2 clips whose .align file is missing" in caplog.text


def test_a_sound_alignment_wins_over_a_broken_copy(tmp_path):
    put(tmp_path, "s1/bbaf2n.mpg")
    put(tmp_path, "s1/align/bbaf2n.align", "")
    put(tmp_path, "alignments/s2/bbaf2n.align", "\ufeff" + ALIGNMENT.upper().replace(" ", "\t"))
    assert len(read_grid(tmp_path)[0].words) == 6


def test_an_id_that_two_speakers_have_takes_no_timings_from_the_other(tmp_path, caplog):
    put(tmp_path, "s1/bbaf2n.mpg")
    put(tmp_path, "s2/bbaf2n.mpg")
    put(tmp_path, "alignments/s2/bbaf2n.align", ALIGNMENT)
    assert [len(each.words) for each in read_grid(tmp_path)] == [0, 6]
    assert "several speakers" in caplog.text


def test_one_of_several_copies_is_chosen(tmp_path):
    large = put(tmp_path, "s1/video/mpg_6000/bbaf2n.mpg")
    put(tmp_path, "s1/a/bbaf2n.mpg", "")
    assert [each.video for each in read_grid(tmp_path)] == [large]
    small = put(tmp_path, "s1/bbaf2n.mp4")
    assert [each.video for each in read_grid(tmp_path)] == [small]
    original = put(tmp_path, "s1/bbaf2n.mpg")
    assert [each.video for each in read_grid(tmp_path)] == [original]


def test_links_are_followed_without_loops_or_changing_the_speaker(tmp_path):
    root = tmp_path / "corpus"
    real = put(root, "s1/bbaf2n.mpg")
    put(tmp_path, "disk/talker/bbaf3s.mpg")
    put(tmp_path, "s9/bbaf5a.mpg")
    links = {
        "s2": tmp_path / "disk/talker",
        "alias": tmp_path / "disk/talker",
        "s1/other": tmp_path / "disk/talker",
        "s1/loop": root,
        "s1/up": tmp_path,
        "s1/itself": root / "s1/itself",
        "s1/bbaf4p.mpg": real,
        "s1/bbaf6n.mpg": tmp_path / "gone",  # kept, to be counted as a failed clip
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    expected = ["s1_bbaf2n", "s1_bbaf4p", "s1_bbaf6n", "s2_bbaf3s"]
    assert [each.id for each in read_grid(root)] == expected


def test_videos_that_are_left_out_are_counted(tmp_path, caplog):
    put(tmp_path, "bbaf3s.mpg")
    with pytest.raises(UserError, match="no folder names its speaker"):
        read_grid(tmp_path)
    put(tmp_path, "s1/bbaf2n.mpg")
    put(tmp_path, "s1/bbaf2n (1).mpg")
    assert len(read_grid(tmp_path)) == 1
    assert caplog.text.count("1 videos left out") == 2
