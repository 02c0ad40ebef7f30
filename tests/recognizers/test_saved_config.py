from pathlib import Path

import pytest

from avsr.recognizers.config import is_whisper


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai/whisper-tiny", True),
        ("distil-whisper/distil-small.en", True),
        ("exp/compact", False),
        ("exp/whisper/model", False),
        ("../whisper", False),
    ],
)
def test_only_a_name_like_a_whisper_s_is_taken_for_one(name, expected):
    assert is_whisper(name) == is_whisper(Path(name)) == expected


def test_a_folder_is_judged_by_its_files(tmp_path):
    assert not is_whisper(tmp_path)
    (tmp_path / "config.json").touch()
    assert is_whisper(tmp_path)
    (tmp_path / "config.yaml").touch()
    assert not is_whisper(tmp_path)
