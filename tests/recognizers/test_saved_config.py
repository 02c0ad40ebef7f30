import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel

from avsr.config import read_yaml
from avsr.errors import UserError
from avsr.recognizers.config import SavedConfig, is_whisper

RELEASED = Path(__file__).parent / "released"


def keys_from_defaults(section, prefix=""):
    """The keys of a config that its file did not give."""
    for key, value in section:
        if key not in section.model_fields_set:
            yield prefix + key
        for each in value.values() if isinstance(value, dict) else [value]:
            if isinstance(each, BaseModel):
                yield from keys_from_defaults(each, f"{prefix}{key}.")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0", "fused-0.4.0", "fused-0.4.0/video"])
def test_a_released_model_takes_no_value_from_the_present_defaults(release):
    config = SavedConfig.read(RELEASED / release)
    assert not list(keys_from_defaults(config))
    assert (config.landmarks.points, config.tokens.phrases) == (33, False)
    assert (config.model.window, config.model.word_boundary) == (None, False)
    assert config.search.blend == read_yaml(RELEASED / release / "config.yaml")["search"].get(
        "blend", False
    )


def test_a_late_fusion_needs_no_weights_file_of_its_own(tmp_path):
    folder = shutil.copytree(RELEASED / "fused-0.4.0", tmp_path / "fused")
    (folder / "model.safetensors").unlink()
    assert SavedConfig.read(folder) == SavedConfig.read(RELEASED / "fused-0.4.0")


def test_keys_at_their_default_are_written(tmp_path):
    config = SavedConfig.read(RELEASED / "0.1.0")
    config.write(tmp_path)
    values = read_yaml(tmp_path / "config.yaml")
    assert (values["landmarks"], values["search"]["blend"]) == ({"points": 33}, False)
    assert values["model"]["encoder"]["hidden"] == 10
    assert not list(keys_from_defaults(SavedConfig.model_validate(values, strict=False)))
    (tmp_path / "model.safetensors").touch()
    assert SavedConfig.read(tmp_path) == config


@pytest.mark.parametrize(
    ("extra", "message"),
    [("x: &a [*a]", "its own value"), ("x: " + "[" * 999, "nested"), ("2024-01-01: 3", "unknown")],
    ids=["alias", "deep", "date"],
)
def test_a_damaged_config_gives_one_line(tmp_path, extra, message):
    (tmp_path / "config.yaml").write_text((RELEASED / "0.1.0/config.yaml").read_text() + extra)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(UserError, match=rf"config\.yaml.*{message}"):
        SavedConfig.read(tmp_path)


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
