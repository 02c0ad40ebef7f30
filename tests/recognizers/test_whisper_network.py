"""The int8 network against the library's own, in float32."""

import shutil

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from avsr.errors import UserError
from avsr.models.hub import read_pretrained_config
from avsr.recognizers.whisper.network import Architecture, load_network, log_mel
from tests import published

FEATURES = np.random.default_rng(0).normal(0, 0.5, (3, 80, 200)).astype("f4")
TOKENS = np.random.default_rng(1).integers(256, size=(3, 6))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return published.whisper(tmp_path_factory.mktemp("whisper"))


def network(folder, precision="int8"):
    config = read_pretrained_config(str(folder), "whisper")
    return load_network(Architecture(str(folder), config, [(0, 1), (1, 0)]), None, precision)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_the_features_are_the_librarys():
    samples = np.pad(np.random.default_rng(0).normal(0, 0.1, 80_000), (0, 400_000)).astype("f4")
    [expected] = WhisperFeatureExtractor()(samples, sampling_rate=16_000).input_features
    np.testing.assert_allclose(log_mel(samples, 80), expected, atol=1e-4)


def test_int8_is_close_to_float32(folder):
    found, expected = (network(folder, x).encode(FEATURES)(TOKENS, 6) for x in ("int8", "fp32"))
    assert 0 < error(found[0], expected[0]) < 0.05 and error(found[1], expected[1]) < 0.05


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_tokens_give_the_same_logits_at_once_in_steps_and_after_a_clip_has_left(folder, precision):
    decoder = network(folder, precision).encode(FEATURES)
    expected, _ = decoder(TOKENS, 6)
    decoder.restart()
    assert error(decoder(TOKENS[:, :4])[0], expected[:, 3:4]) < 0.01
    decoder.drop(1)
    assert error(decoder(TOKENS[::2, 4:], 2)[0], expected[::2, 4:]) < 0.01


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_several_hypotheses_are_scored_on_one_clip(folder, precision):
    whisper = network(folder, precision)
    expected, _ = whisper.encode(FEATURES[[0, 0, 0]])(TOKENS, 6)
    assert error(whisper.encode(FEATURES[:1])(TOKENS, 6)[0], expected) < 0.01


@pytest.mark.parametrize(("dtype", "shard"), [(torch.bfloat16, "1GB"), (torch.float16, "50KB")])
def test_a_fine_tuned_model_is_converted_anew_however_it_was_saved(folder, tmp_path, dtype, shard):
    tuned = shutil.copytree(folder, tmp_path / "tuned")
    before, _ = network(tuned).encode(FEATURES)(TOKENS)
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=dtype)
    model.model.decoder.layer_norm.weight.data *= -1
    (tuned / "model.safetensors").unlink()
    model.save_pretrained(tuned, max_shard_size=shard)
    assert error(network(tuned).encode(FEATURES)(TOKENS)[0], -before) < 0.05


def test_damaged_weights_are_refused(folder, tmp_path):
    damaged = shutil.copytree(folder, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match="incomplete or damaged"):
        network(damaged)
