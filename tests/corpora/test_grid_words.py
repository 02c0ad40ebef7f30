from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.corpora.grid.words import GridWords
from avsr.data.directory import TimedWord, Utterance, read_directory
from avsr.data.example import word_spans
from avsr.data.segments import frame_range
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.recipe.prepare import prepare
from tests.corpora.builders import put, tree, utterances


@given(st.integers(0, 300), st.integers(1, 200))
def test_a_clip_is_29_frames_with_the_middle_of_its_word_in_the_middle_one(start, length):
    said = TimedWord("bin", start / 100, (start + length) / 100)
    [clip] = GridWords().cut(Utterance("s1_x", "s1", "bin", Path("x"), (said,)))
    frames, [span] = frame_range(clip.segment), word_spans(clip)
    assert len(frames) == 29 and frames[14] * 4 <= start + length / 2 <= frames[15] * 4
    assert 0 <= span.start < span.end <= 29
    if length < 110:
        moved = [time + clip.segment.start for time in clip.words[0][1:]]
        assert moved == pytest.approx(said[1:])


@pytest.fixture
def corpus(tmp_path):
    root = tree(tmp_path / "grid", s1=30, s2=4)
    for each in utterances(s1=30, s2=4)[1:]:
        rows = (f"{n * 9000} {(n + 1) * 9000} {w}\n" for n, w in enumerate(each.text.split()))
        put(root, f"align/{each.video.stem}.align", "".join(rows))
    return root


@pytest.mark.parametrize("options", [{}, {"dev_clips": 3, "labelled": 6}])
def test_the_words_are_those_of_grids_own_sets(corpus, tmp_path, caplog, options):
    prepare("grid", tmp_path / "sentences", corpus=corpus, **options)
    manifest = prepare("grid_words", tmp_path / "words", corpus=corpus, **options)
    assert manifest.task == "words" and not manifest.slots and not manifest.published
    assert "1 sentences left out" in caplog.text
    untimed = corpus / "s1" / utterances(s1=1)[0].video
    for folder in (tmp_path / "sentences/data").glob("**/video.scp"):
        sentences = [each for each in read_directory(folder.parent) if each.video != untimed]
        twin = tmp_path / "words" / folder.parent.relative_to(tmp_path / "sentences")
        words = read_directory(twin)
        assert read_table(twin / "video.scp") == {each.id: str(each.video) for each in sentences}
        assert len(words) == 6 * len(sentences)
        said = [word for each in sentences for word in each.text.split()]
        assert [each.text for each in words if each.text] == said


def test_a_copy_without_alignments_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no usable \.align"):
        prepare("grid_words", tmp_path / "out", corpus=tree(tmp_path / "grid", s1=30))
