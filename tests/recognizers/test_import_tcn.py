"""Importing TCN word models: the original's logits, its files, and refusals."""

import json
from functools import cache

import pytest
import torch

from avsr.data.batch import BOUNDARY, Stream
from avsr.errors import UserError
from avsr.models.model import Model
from avsr.recipe.experiment import Experiment
from avsr.recognizers.importing.importer import import_checkpoint
from avsr.recognizers.saved import SavedModel
from tests.recognizers.tcn_checkpoints import FRAMES, LABELS, MODELS, RELEASED, checkpoint, clip

# Recorded from mpc001/Lipreading_using_Temporal_Convolutional_Networks at 0cc99fa: its Lipreading
# with hidden_dim=4 loaded each checkpoint strictly and read the clip, in float32 on a CPU.
LOGITS = {
    "multiscale": [0.68727, -0.18031, 0.14383, 0.27637],
    "multiscale_prelu": [-1.35861, -4.8704, 0.59608, 3.319],
    "multiscale_depthwise": [0.54751, 0.4107, -0.42338, 0.36061],
    "multiscale_depthwise_prelu": [-3.06219, -3.90943, 4.40321, 0.7231],
    "single": [1.52851, 0.30941, 0.60741, 0.14689],
    "single_audio": [16.37225, 3.7829, 5.8142, 9.44435],
    "single_depthwise": [5.9092, 6.49625, 2.58477, -2.12282],
    "dense_boundary": [0.25205, 1.09882, -0.4561, 0.3703],
    "dense_audio": [-21.63927, -18.25024, 1.90567, -2.4746],
}
QUICK = ("multiscale", "dense_boundary")


@cache
def small(name):
    """With a narrow trunk, where the original's logits are not needed."""
    return checkpoint(*MODELS[name], widths=(4, 8))


def imported(folder, content, settings=None, labels=LABELS, file="ckpt.best.pth", **options):
    folder.mkdir(exist_ok=True)
    torch.save(content, folder / file, **options)
    (folder / "labels.txt").write_bytes(labels.encode())
    (folder / "lrw.json").write_text(json.dumps(settings))
    config = None if settings is None else folder / "lrw.json"
    import_checkpoint(folder / file, folder / "labels.txt", folder / "out", config)
    return SavedModel.load(folder / "out")


def refusal(folder, *arguments, **options):
    with pytest.raises(UserError) as error:
        imported(folder, *arguments, **options)
    assert "\n" not in str(error.value) and not (folder / "out").exists()
    return str(error.value)


@pytest.mark.parametrize(
    "name", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in MODELS]
)
def test_the_logits_are_the_originals(tmp_path, name):
    stream, settings = MODELS[name]
    model = imported(tmp_path, {"model_state_dict": checkpoint(stream, settings)}, settings).model
    x, within = (
        Stream(each, torch.tensor([FRAMES]), torch.ones(1, FRAMES, dtype=torch.bool))
        for each in clip(stream)
    )
    with torch.no_grad():
        output = model.combine({stream: model.frontends[stream](x), BOUNDARY: within}, [stream[0]])
        logits = model.heads["word"].output(output["output"].x[0].mean(0))
        log_probs = model.heads["word"](output["output"])[0, 1:]
    expected = torch.tensor(LOGITS[name])
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(log_probs, expected.log_softmax(0), atol=2e-4, rtol=0)


def test_every_way_of_saving_gives_the_same_model(tmp_path):
    weights = small("multiscale_prelu")
    trained = {
        "epoch_idx": 80,
        "model_state_dict": {f"module.{key}": value for key, value in weights.items()},
        "optimizer_state_dict": torch.optim.AdamW([torch.zeros(1)]).state_dict(),
        "best_prec": 0.88,
    }
    typed = "\ufeff" + LABELS.replace("\n", " \r\n") + "\r\n"
    old_format = {"file": "lrw.pth.tar", "_use_new_zipfile_serialization": False}
    plain = imported(tmp_path / "plain", weights)
    other = imported(tmp_path / "other", trained, labels=typed, **old_format)
    assert other.config == plain.config and other.config.readers == ("classifier",)
    torch.testing.assert_close(other.model.state_dict(), plain.model.state_dict())
    assert other.tokenizer.decode([1, 2, 3, 4]).split() == LABELS.split()


@pytest.mark.parametrize(
    ("name", "untold"), [("single", "activation"), ("dense_audio", "dilations")]
)
def test_what_the_weights_do_not_tell_is_asked_for(tmp_path, name, untold):
    message = refusal(tmp_path, small(name))
    assert f"do not tell its {untold};" in message and "--config" in message


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_a_released_shape_takes_the_released_settings_and_says_so(tmp_path, caplog, name):
    saved = imported(tmp_path, checkpoint("video", RELEASED[name], widths=(4, 8), share=256))
    with torch.device("meta"):
        shipped = Model(Experiment.named(name).config, 5)
    assert saved.config.model.encoder == shipped.config.encoder
    assert "swish" in caplog.text and ("[1, 2, 5]" in caplog.text) == (name == "dctcn")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("multiscale", MODELS["multiscale_prelu"][1], 'relu_type is "prelu"'),
        ("multiscale_prelu", MODELS["multiscale"][1], 'relu_type is "swish"'),
        ("multiscale", MODELS["dense_boundary"][1], "another kind of TCN"),
        ("dense_boundary", MODELS["multiscale"][1], "another kind of TCN"),
        ("dense_boundary", {"relu_type": "swish"}, "no densetcn_dilation_size_set"),
        ("multiscale", {"backbone_type": "shufflenet"}, "shufflenet"),
        ("multiscale", [], "holds no settings"),
    ],
)
def test_the_settings_of_another_model_are_refused(tmp_path, name, settings, cause):
    assert cause in refusal(tmp_path, small(name), settings)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("trunk.0.0.banch1.0.weight", torch.ones(24, 1, 3, 3), "ShuffleNet"),
        ("tcn.tcn_output.weight", None, "no fitting tcn.tcn_output.weight"),
        ("tcn.mb_ms_tcn.network.1.cbcr1_1.batchnorm.bias", None, "missing"),
        ("tcn.mb_ms_tcn.network.1.cbcr1_1.conv.weight", torch.ones(4, 8, 3), "wrong shape"),
        ("tcn.attention.weight", torch.ones(2), "unexpected"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, key, value, cause):
    weights = {k: v for k, v in (small("multiscale_prelu") | {key: value}).items() if v is not None}
    assert cause in refusal(tmp_path, weights)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (LABELS + "ZERO\n", "has 5 words"),
        ("", "has 0 words"),
        (LABELS.replace("WORLD", "ABOUT"), "labels.txt:3: 'ABOUT' is repeated"),
        ("<unk> 1\n", "labels.txt:1: expected one word"),
    ],
)
def test_a_wrong_list_of_words_is_refused(tmp_path, labels, cause):
    assert cause in refusal(tmp_path, small("multiscale_prelu"), labels=labels)
