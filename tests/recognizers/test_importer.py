"""Importing small checkpoints, and refusing what does not fit."""

import json
from argparse import Namespace
from pathlib import Path

import pytest
import torch

from avsr.errors import UserError
from avsr.models.model import Model
from avsr.recipe.experiment import Experiment
from avsr.recognizers.importing.importer import import_checkpoint
from avsr.recognizers.saved import SavedModel
from tests.recognizers.checkpoints import UNITS, checkpoint, language_model

LATEST = {"rel_pos_type": "latest"}


def imported(folder, content, settings=None, units=UNITS):
    folder.mkdir(exist_ok=True)
    torch.save(content, folder / "model.pth")
    (folder / "units.txt").write_bytes(units.encode())
    if settings is not None:
        (folder / "model.json").write_text(json.dumps(settings))
    import_checkpoint(folder / "model.pth", folder / "units.txt", folder / "out")
    return SavedModel.load(folder / "out")


def refusal(folder, *arguments, **options):
    with pytest.raises(UserError) as error:
        imported(folder, *arguments, **options)
    assert "\n" not in str(error.value) and not (folder / "out").exists()
    return str(error.value)


@pytest.mark.parametrize(("name", "size"), [("video", 250_383_410), ("audio", 243_049_202)])
def test_the_configs_have_the_published_sizes(name, size):
    config = Experiment.named(f"auto_avsr_{name}").config
    with torch.device("meta"):
        model = Model(config, config.tokens.nominal_size)
    assert sum(weight.numel() for weight in model.parameters()) == size


@pytest.mark.parametrize("stream", ["video", "audio"])
def test_every_layout_gives_the_same_model(tmp_path, stream):
    weights = checkpoint([stream])
    lightning = {
        "state_dict": {f"model.{key}": value.double() for key, value in weights.items()},
        "hyper_parameters": {"args": Namespace(lr=1e-3)},
    }
    current = imported(tmp_path / "current", weights)
    older = imported(tmp_path / "older", checkpoint([stream], older=True), [80, 7, LATEST])
    for other in (older, imported(tmp_path / "lightning", lightning)):
        assert other.config == current.config
        torch.testing.assert_close(other.model.state_dict(), current.model.state_dict())
    search = current.config.search
    assert (search.beam, search.pre_beam, search.ctc_weight) == (40, 60, 0.1)
    assert current.config.streams == [stream[0]]
    assert current.tokenizer.decode([6, 2, 3, 5, 4, 6]) == "GO UP'S"
    assert current.model.heads["decoder"].end == 6


def test_an_audio_visual_model_keeps_each_streams_weights_and_settings(tmp_path):
    weights = checkpoint(["video", "audio"], older=True)
    saved = imported(tmp_path, weights, LATEST | {"aux_relu_type": "relu", "dheads": 4})
    model, parts = saved.model, saved.config.model
    assert saved.config.streams == ["av"] and model.fusion.names == ["video", "audio"]
    assert model.stream_encoders["audio"].norm.bias.equal(weights["aux_encoder.after_norm.bias"])
    assert [each.options["activation"] for each in parts.frontends.values()] == ["silu", "relu"]
    assert parts.heads["decoder"].options["heads"] == 4


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (None, "put its model.json beside it"),
        ({}, "rel_pos_type is null"),
        (LATEST | {"transformer_encoder_attn_layer_type": "legacy_rel_mha"}, "legacy_rel_mha"),
        (LATEST | {"zero_triu": True}, "zero_triu is true"),
        (LATEST | {"a_upsample_ratio": 2}, "a_upsample_ratio is 2"),
        (LATEST | {"relu_type": "prelu"}, "missing: 'encoder.frontend.trunk.layer1.0.relu1"),
        ([], "holds no settings"),
    ],
)
def test_settings_that_are_unknown_or_unsupported_are_refused(tmp_path, settings, cause):
    assert cause in refusal(tmp_path, checkpoint(["audio"], older=True), settings)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("decoder.after_norm.bias", None, "missing"),
        ("ctc.ctc_lo.weight", None, "no fitting"),
        ("ctc.ctc_lo.weight", torch.ones(7), "no fitting"),
        ("adapter.weight", torch.ones(2), "unexpected"),
        ("proj_encoder.weight", torch.ones(6, 8), "wrong shape"),
        ("encoder.encoders.0.self_attn.linear_k.bias", torch.ones(9), "wrong shape"),
        ("proj_encoder.bias", torch.full([8], torch.nan), "not finite"),
        ("epoch", 3, "not weights"),
    ],
)
def test_a_key_that_does_not_fit_is_named(tmp_path, key, value, cause):
    weights = {k: v for k, v in (checkpoint() | {key: value}).items() if v is not None}
    message = refusal(tmp_path, weights)
    assert key in message and cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"gru.weight": torch.ones(2)}, "its keys are 'gru.weight'"),
        (torch.ones(2), "no named weights"),
        (torch.nn.Linear(2, 2), "not a PyTorch file of plain weights"),
    ],
)
def test_another_kind_of_checkpoint_is_refused(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content)


def test_a_checkpoint_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    assert "could run code" in refusal(tmp_path, {"state_dict": checkpoint(), "trap": Trap()})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("size", [0, 3, 5000])
def test_a_file_that_was_cut_short_is_refused(tmp_path, size):
    imported(tmp_path, checkpoint())
    file = tmp_path / "model.pth"
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(UserError, match="damaged"):
        import_checkpoint(file, tmp_path / "units.txt", tmp_path / "again")


@pytest.mark.parametrize(
    ("units", "cause"),
    [
        (UNITS + "X 6\n", "has 6 units"),
        ("", "has 0 units"),
        (UNITS.replace("S 4", "S -3.2"), "units.txt:4: expected"),
        (UNITS.replace("S 4", "' 4"), "repeated"),
        ("<blank> 0\n" + UNITS, "units.txt:1: expected"),
    ],
)
def test_a_wrong_list_of_units_is_refused(tmp_path, units, cause):
    assert cause in refusal(tmp_path, checkpoint(), units=units)


def test_units_may_come_from_another_editor_and_may_hold_a_space(tmp_path):
    units = "\ufeff" + UNITS.replace("'", "<space>").replace(" ", "\t").replace("\n", " \r\n\r\n")
    assert imported(tmp_path, checkpoint(), units=units).tokenizer.decode([2, 5, 4]) == "GO S"


def test_only_an_empty_folder_is_written_to(tmp_path):
    (tmp_path / "out").mkdir()
    imported(tmp_path, checkpoint())
    with pytest.raises(UserError, match="already exists"):
        imported(tmp_path, checkpoint(["audio"]))
    assert SavedModel.load(tmp_path / "out").config.streams == ["v"]


def test_an_older_video_trunk_without_swish_is_refused(tmp_path):
    settings = LATEST | {"relu_type": "relu"}
    assert 'relu_type is "relu"' in refusal(tmp_path, checkpoint(older=True), settings)


def test_a_character_model_takes_its_tokens_from_its_settings(tmp_path):
    torch.save(checkpoint(older=True), tmp_path / "model.pth")
    characters = ["<blank>", "<unk>", "<space>", "G", "O", "U", "<eos>"]
    (tmp_path / "model.json").write_text(json.dumps([80, 7, LATEST | {"char_list": characters}]))
    import_checkpoint(tmp_path / "model.pth", None, tmp_path / "out")
    assert SavedModel.load(tmp_path / "out").tokenizer.decode([3, 4, 2, 5]) == "GO U"


def test_a_language_model_gives_the_first_logits_that_its_layers_define(tmp_path):
    weights = language_model()
    torch.save(weights, tmp_path / "lm.pth")
    torch.save(checkpoint(), tmp_path / "model.pth")
    (tmp_path / "model.json").write_text('{"pos_enc": "none", "head": 2}')
    (tmp_path / "units.txt").write_bytes(UNITS.encode())
    files = tmp_path / "model.pth", tmp_path / "units.txt", tmp_path / "out"
    import_checkpoint(*files, lm=tmp_path / "lm.pth")

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        return torch.layer_norm(x, x.shape, weights[f"{name}.weight"], weights[f"{name}.bias"])

    # A single token attends only to itself.
    x = norm(linear(weights["embed.weight"][6], "encoder.embed.0"), "encoder.embed.1").relu()
    layer = "encoder.encoders.0"
    values = linear(norm(x, f"{layer}.norm_mha"), f"{layer}.self_attn.linear_v")
    x = x + linear(values, f"{layer}.self_attn.linear_out")
    hidden = linear(norm(x, f"{layer}.norm_ff"), f"{layer}.feed_forward.w_1").relu()
    x = x + linear(hidden, f"{layer}.feed_forward.w_2")
    found = SavedModel.load(tmp_path / "out").lm.eval()(None, torch.tensor([[6]]))[0, 0]
    expected = linear(norm(x, "encoder.after_norm"), "decoder")
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
