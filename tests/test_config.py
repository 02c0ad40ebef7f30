import copy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from avsr.config import (
    Section,
    apply_overrides,
    dump_yaml,
    find_config,
    merge,
    parse_yaml,
    read_config,
    shipped_configs,
    validate,
)
from avsr.errors import UserError
from avsr.text.tokenizer import TokenConfig
from avsr.train.config import ExperimentConfig


class Train(Section):
    epochs: int = Field(1, ge=1)
    rate: float = 1.0
    size: tuple[int, int] = (1, 1)


class Settings(Section):
    title: str = ""
    train: Train = Train()


CLEAN = "title: café\ntrain:\n  epochs: 10\n  rate: 0.002\n  size: [3, 4]\n"
EXPECTED = Settings(title="café", train=Train(epochs=10, rate=0.002, size=(3, 4)))
trees = st.recursive(st.integers(), lambda inner: st.dictionaries(st.sampled_from("abc"), inner))


def read(folder, text):
    path = folder / "mine.yaml"
    path.write_bytes(text.encode())
    return validate(Settings, read_config(path), path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  # a note\n\n"),
        CLEAN.replace("  ", "    ").rstrip(),
        "---\n" + CLEAN,
        *(CLEAN.replace("0.002", rate) for rate in ["2e-3", "2E-03", "2.e-3", ".2e-2", "+2.0e-3"]),
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("  ", "\t"), r":3: not valid YAML: .*\\t"),
        (CLEAN + "  epochs: 3\n", ":6: .*'epochs' is repeated"),
        (CLEAN + "train: {}\n", ":6: .*'train' is repeated"),
        (CLEAN.replace("epochs", "epoch"), "unknown key 'train.epoch'; did you mean 'epochs'"),
        (CLEAN.replace("10", "0"), "'train.epochs' is 0"),
        (CLEAN.replace("10", "yes"), "'train.epochs' is True"),
        (CLEAN.replace("10", "2.5"), "'train.epochs' is 2.5"),
        (CLEAN.replace("0.002", "0,002"), "'train.rate' is '0,002'"),
        (CLEAN.replace("0.002", ".nan"), "'train.rate' is nan"),
        (CLEAN.replace("4]", "4"), "not valid YAML"),
        ("title: !!python/name:os.getcwd\n", "not valid YAML"),
        ("title: \x01\n", "not valid YAML"),
        ("epochs = 10\n", "key: value"),
        ("", "key: value"),
        ("base: mine.yaml\n", "its own base"),
    ],
)
def test_a_mistake_gives_one_line_with_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"^.*mine\.yaml.*{message}.*\Z"):
        read(tmp_path, text)


def doubling(levels):
    lines = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(levels)]
    return "{" + ", ".join(["a0: &a0 " + "x" * 100, *lines]) + "}"


NOT_CONFIGS = {
    "&a {x: *a}": "lies inside its own value",
    "&a [[*a]]": "lies inside its own value",
    "[" * 2000 + "]" * 2000: "nested over 30 levels",
    "{a: " * 2000 + "}" * 2000: "nested over 30 levels",
    "[&a0 x, " + ", ".join(f"&a{n + 1} [*a{n}]" for n in range(400)) + "]": "nested over 30 levels",
    doubling(25): "aliases .* make it too large",
    "[&a " + "x" * 10_000 + ", *a" * 1000 + "]": "aliases .* make it too large",
    "x" * 300_000: "over 250,000 characters",
    "{2024-01-01: 3}": "unknown key '.*2024-01-01'",
    "{null: 3}": "unknown key '.*null'",
    "{[a, b]: 3}": "a key must be a name",
    "*nowhere": "undefined alias",
    "!!bool 7": "not valid YAML",
    "!!int [1]": "not valid YAML",
    "!!map x": "not valid YAML",
}


@pytest.mark.parametrize(("value", "message"), NOT_CONFIGS.items(), ids=lambda text: text[:12])
def test_yaml_that_cannot_be_a_config_gives_one_short_line(tmp_path, value, message):
    with pytest.raises(UserError, match=rf"^.*mine\.yaml.*{message}.{{0,100}}\Z"):
        read(tmp_path, f"train: {value}\n")
    with pytest.raises(UserError, match=rf"^--set.{{0,150}}{message}.{{0,100}}\Z"):
        validate(Settings, apply_overrides({}, [f"train={value}"]), "--set")


def test_a_key_of_very_many_parts_is_refused():
    with pytest.raises(UserError, match="too many dots"):
        apply_overrides({}, ["a." * 2000 + "a=1"])


def test_aliases_and_merges_work():
    values = parse_yaml("a: &part {x: 1, y: 2}\nb: *part\nc: {<<: *part, y: 3}\n", "text")
    assert values == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 2}, "c": {"x": 1, "y": 3}}


def test_a_date_is_text(tmp_path):
    assert read(tmp_path, "title: 2024-13-01\n").title == "2024-13-01"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_bytes(CLEAN.replace("\n", "\r\n").encode(encoding))
    assert validate(Settings, read_config(tmp_path / "mine.yaml"), "mine") == EXPECTED


@pytest.mark.parametrize(
    "section",
    [
        "train:",
        "train:\n#  epochs: 3",
        "train:\n# epochs: 3",
        "lm:\n  # epochs: 3",
        "model:\n  encoder:\n#    layers: 3",
        "model:\n  encoder:\n\n    # Deeper\n    # layers: 3",
        "model:\n  heads:\n    ctc:\n#       weight: 0.5",
    ],
)
def test_a_section_of_only_comments_keeps_the_values_of_the_base(tmp_path, section):
    (tmp_path / "mine.yaml").write_text(f"base: basic\n{section}\n")
    assert read_config(tmp_path / "mine.yaml") == read_config(find_config("basic"))


@pytest.mark.parametrize("base", ["", "base: basic\n"])
@pytest.mark.parametrize(
    "text",
    [
        "lm: ?\n# Training\ntrain: {epochs: 3}",
        "video:\n  normalise: ?",
        "model:\n  encoder: ?  # no encoder",
        "model:\n  heads:\n    early_frames: ?\n    frames: {weight: 0.5}",
        "model: {encoder: ?}",
    ],
)
def test_any_other_blank_value_is_null(tmp_path, base, text):
    (tmp_path / "blank.yaml").write_text(base + text.replace("?", ""))
    (tmp_path / "null.yaml").write_text(base + text.replace("?", "null"))
    assert read_config(tmp_path / "blank.yaml") == read_config(tmp_path / "null.yaml")


def test_a_blank_value_that_could_mean_either_is_refused(tmp_path):
    with pytest.raises(UserError, match=r":2: .*'encoder' is blank.*'encoder: null'"):
        read(tmp_path, "model:\n  encoder:\n  # layers: 3\n")
    with pytest.raises(UserError, match=r"'train\.epochs' is blank or null"):
        read(tmp_path, "train:\n  epochs:\n")


def test_an_empty_section_needs_no_base_and_null_still_removes(tmp_path):
    assert read(tmp_path, "train:\n#  epochs: 3\n") == Settings()
    (tmp_path / "mine.yaml").write_text("base: basic\nmodel:\n  encoder: null\n")
    assert read_config(tmp_path / "mine.yaml")["model"]["encoder"] is None


def test_a_leading_zero_does_not_change_a_number(tmp_path):
    assert read(tmp_path, CLEAN.replace("10", "010")) == EXPECTED


@given(st.text(st.characters(codec="utf-8")), st.floats(allow_nan=False, allow_infinity=False))
def test_what_is_dumped_is_read_back(title, rate):
    settings = Settings(title=title, train=Train(rate=rate))
    assert validate(Settings, parse_yaml(dump_yaml(settings), "dump"), "dump") == settings


def test_text_that_looks_like_a_number_is_read_back_as_text():
    assert parse_yaml(dump_yaml(Settings(title="1e3")), "dump")["title"] == "1e3"


def test_a_base_is_found_from_the_file_that_names_it(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/first.yaml").write_text(
        "title: café\ntrain: {epochs: 2, size: [9, 9]}", "utf-8"
    )
    (tmp_path / "sub/second.yaml").write_text("base: first.yaml\ntrain: {rate: 2e-3, size: [3, 4]}")
    assert read(tmp_path, "base: sub/second.yaml\ntrain: {epochs: 10}") == EXPECTED


@given(trees, trees)
def test_merging_changes_neither_side_and_can_be_repeated(base, changes):
    before = copy.deepcopy((base, changes))
    merged = merge(base, changes)
    assert (base, changes) == before
    assert merge(merged, changes) == merged and merge(base, base) == base


@given(st.permutations(["part.name=new", "part.depth=2", "rate=1e-3"]))
def test_a_renamed_part_loses_its_old_options_in_any_order(overrides):
    values = apply_overrides({"part": {"name": "old", "width": 3}, "kept": 1}, overrides)
    assert values == {"part": {"name": "new", "depth": 2}, "kept": 1, "rate": 0.001}


def test_the_last_override_wins():
    assert apply_overrides({"a": {"b": 1}}, ["a.b=2", "a.b = x=y"]) == {"a": {"b": "x=y"}}


@pytest.mark.parametrize("override", ["epochs", "=3", "size=[1,"])
def test_a_malformed_override_is_named(override):
    with pytest.raises(UserError, match=r"^--set"):
        apply_overrides({}, [override])


def test_a_misspelt_config_gets_a_suggestion():
    with pytest.raises(UserError, match="did you mean 'compact'"):
        find_config("compat", Path("nowhere"))


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_is_valid_and_survives_being_saved(name):
    config = validate(ExperimentConfig, read_config(find_config(name)), name)
    assert validate(ExperimentConfig, parse_yaml(dump_yaml(config), name), name) == config


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_conformer_sees_the_same_share_of_silence_in_every_batch(name):
    """Otherwise the running statistics of its batch normalisation do not fit whole clips."""
    config = validate(ExperimentConfig, read_config(find_config(name)), name)
    has_conformer = any(part.name == "conformer" for part in config.model.parts())
    assert not (has_conformer and (config.augment.trim or config.augment.excerpts))


def test_a_key_at_its_default_is_written():
    assert "phrases: false" in dump_yaml(TokenConfig())


@pytest.mark.parametrize("setting", ["epochs=-1", "epochs=many", "compile=often", "words=[1]"])
def test_a_key_of_several_types_is_named_as_it_was_typed(setting):
    values = apply_overrides(read_config(find_config("compact")), [f"train.{setting}"])
    with pytest.raises(UserError, match=f"'train.{setting.partition('=')[0]}' is "):
        validate(ExperimentConfig, values, "--set")
