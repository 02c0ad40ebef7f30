import shutil
from pathlib import Path

import pytest

from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak
from avsr.errors import UserError
from avsr.media.write import write_clip
from avsr.recipe.checking import characters
from avsr.recipe.checking.check import _sheet_path
from tests.recipe.test_custom import blank, contents


def test_unknown_characters():
    texts = {"a:1": "set blue at seven again please", "a:2": "l\u0430y red"}
    assert [each[:15] for each in characters.foreign_characters(texts)] == ["a:2: '\u0430' (U+043"]
    assert not list(
        characters.foreign_characters(
            {"a": "今日はとても天気がいいですからみんなで一緒に公園へ行きましょうコーヒー"}
        )
    )
    assert len(list(characters.symbols({"a": "5 € & more, ok?"}, ""))) == 2
    assert not list(characters.symbols({"a": "$5 & more"}, "en"))


@pytest.mark.slow
def test_check_finds_each_fault_and_none_in_a_clean_folder(avsr, tmp_path, monkeypatch):
    own, takes = tmp_path / "own", plan_clips()[:3]
    for take, part in zip(takes, ["train", "train", "test"], strict=True):
        (own / part).mkdir(parents=True, exist_ok=True)
        write_clip(own / part / f"{take.clip}.mp4", film(take), speak(take))
        (own / part / f"{take.clip}.txt").write_text("bin blue")
    monkeypatch.chdir(tmp_path)
    assert avsr("check", own, "--nj", 1).status == 0
    assert (tmp_path / "avsr_check.png").is_file()
    data = tmp_path / "out" / "data"
    assert avsr("prepare", "custom", "--corpus", own, "--out", data.parent, "--nj", 1).status == 0
    assert avsr("check", data.parent, "--nj", 1).status == 0
    shutil.rmtree(data / "main/dev")
    shutil.copytree(data / "main/train", data / "main/dev")
    assert "is in train and dev" in avsr("check", data, "--nj", 1).out

    write_clip(own / "test/converted.mp4", (x // 8 * 8 for x in film(takes[0])), speak(takes[0]))
    blank(own / "test/wall.mp4", 1)
    blank(own / "train/wordy.mp4", 2)
    (own / "train/broken.mp4").write_text("no video")
    texts = {"test/converted": "bin blue", "test/wall": "biz", "train/wordy": "bin " * 20}
    for name, text in (texts | {"train/broken": "bin"}).items():
        (own / f"{name}.txt").write_text(text)
    before = contents(own)
    monkeypatch.chdir(own)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = avsr("check", ".", "--nj", 1)
    assert (result.status, contents(own)) == (1, before)
    for case in (
        "broken.mp4: not a",
        "wall.mp4: a face",
        "wordy.txt: 60",
        "'z'",
        "converted.txt (test)",
    ):
        assert case in result.out


def test_the_contact_sheet_is_not_put_beside_a_table(tmp_path, monkeypatch):
    (own := tmp_path / "own").mkdir()
    (own / "clips.csv").touch()
    monkeypatch.chdir(own)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert not _sheet_path(None, Path("clips.csv")).resolve().is_relative_to(own)


def test_a_given_sheet_is_a_file_or_a_folder_outside_the_data(tmp_path):
    own = tmp_path / "own"
    assert _sheet_path(tmp_path / "a.PNG", own) == tmp_path / "a.PNG"
    assert _sheet_path(tmp_path, own) == tmp_path / "avsr_check.png"
    for inside in (own, own / "a.png"):
        with pytest.raises(UserError, match="only read"):
            _sheet_path(inside, own)


def test_the_contact_sheet_does_not_replace_a_users_picture(tmp_path):
    photo, own = tmp_path / "photo.png", tmp_path / "own"
    photo.touch()
    (tmp_path / "avsr_check.png").touch()
    with pytest.raises(UserError, match="--overwrite"):
        _sheet_path(photo, own)
    assert _sheet_path(photo, own, overwrite=True) == photo
    assert _sheet_path(tmp_path, own) == tmp_path / "avsr_check.png"
