import os
import sys
from pathlib import Path

import numpy as np
import pytest

from avsr.errors import SetupError, UserError
from avsr.media.audio import read_audio
from avsr.media.libraries import require
from avsr.media.video import read_pictures
from tests.media.builders import flat, write_media


def count(path):
    warnings = []
    return len(list(read_pictures(path, warnings))), warnings


def noise(frames):
    return list(np.random.default_rng(0).integers(0, 256, (frames, 48, 64, 3), np.uint8))


@pytest.mark.parametrize("read", [count, read_audio])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.mp4", b"\0\0\0\x14ftypisom\0\0\2\0isom\0\0\0\0mdat" + bytes(99), "incomplete"),
        ("a.mp4", b"<html>Not found</html>", "not a video"),
        ("a.txt", b"bin blue at f two now\n" * 200, "not a video"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\nhello\n", "not a video"),
    ],
    ids=["empty", "pointer", "no index", "page", "text", "subtitles"],
)
def test_what_is_not_media_is_refused_in_one_line(tmp_path, read, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError) as error:
        read(tmp_path / name)
    path, _, message = str(error.value).partition(": ")
    assert path == str(tmp_path / name)
    assert cause in message
    assert "\n" not in message


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        count(tmp_path / "a.mp4")
    with pytest.raises(UserError, match="Is a directory"):
        count(tmp_path)


@pytest.mark.parametrize("name", ["take:1.mkv", "-é 口 %03d?.mkv", os.fsdecode(b"caf\xe9.mkv")])
def test_names_are_taken_literally(tmp_path, monkeypatch, name):
    if sys.platform == "darwin" and not name.isprintable():
        pytest.skip("macOS has only UTF-8 names")
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "a.mkv", [flat(0)] * 3).rename(name)
    assert count(Path(name)) == (3, [])


def test_a_truncated_file_is_read_with_a_warning(tmp_path):
    path = write_media(tmp_path / "a.mkv", noise(50))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, [warning] = count(path)
    assert 22 <= frames <= 25
    assert "truncated" in warning


def test_reading_goes_on_past_damage(tmp_path):
    path = write_media(tmp_path / "a.mp4", noise(50), codec="libx264", gop_size=5)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    path.write_bytes(data)
    frames, [warning] = count(path)
    assert frames == 50
    assert "damaged" in warning


def test_recordings_joined_end_to_end_are_both_read(tmp_path):
    path = write_media(tmp_path / "a.ts", [flat(0)] * 30, codec="libx264")
    path.write_bytes(2 * path.read_bytes())
    frames, warnings = count(path)
    assert frames == 60
    assert "start again" in warnings[0]


def test_a_clock_that_starts_at_ten_hours_is_within_the_limit(tmp_path):
    path = write_media(tmp_path / "a.mkv", [flat(0)] * 3, 36_000 + np.arange(3) / 25)
    assert count(path) == (3, [])


@pytest.mark.parametrize(("end", "cause"), [(3600, "jump by 60 minutes"), (36_000, "10.0 hours")])
def test_time_past_the_limits_is_refused(tmp_path, end, cause):
    with pytest.raises(UserError, match=cause):
        count(write_media(tmp_path / "a.mkv", [flat(0)] * 2, [0, end]))


def test_a_picture_past_the_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="8200x16"):
        count(write_media(tmp_path / "a.mkv", [flat(0, 8200, 16)]))


def test_a_missing_library_is_a_fault_of_the_installation(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(SetupError, match="pip install 'av"):
        read_audio(tmp_path / "a.wav")


def test_a_missing_libgl_names_the_headless_build(tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2", raising=False)
    with pytest.raises(SetupError, match=r"libGL.*pip uninstall.*headless"):
        require("cv2")
