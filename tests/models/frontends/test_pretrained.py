import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F
from transformers import Wav2Vec2Model, WhisperFeatureExtractor, WhisperModel

from avsr.config import apply_overrides, read_config, validate
from avsr.data.batch import Stream, collate_streams
from avsr.errors import UserError
from avsr.models.config import PartConfig
from avsr.models.frontends.whisper import WHISPER_LEVEL, LogMel
from avsr.models.model import Model
from avsr.models.registry import build
from avsr.recipe.experiment import Experiment
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig
from tests import published, toy

KINDS = ["whisper", "wav2vec2", "wav2vec2_large"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    return {
        "whisper": published.whisper(root / "whisper"),
        "wav2vec2": published.wav2vec2(root / "base"),
        "wav2vec2_large": published.wav2vec2(root / "large", large=True),
    }


def frontend(kind, source, shape=(640,), **options):
    source = source if isinstance(source, dict) else str(source)
    config = PartConfig(name=kind.removesuffix("_large"), pretrained=source, **options)
    module, _ = build("audio frontend", config, (shape,), "config", "audio")
    module.load_pretrained()
    return module.eval()


def sound(*lengths):
    """Clips of unlike loudness, with noise in their padding."""
    x = torch.randn(len(lengths), max(lengths), 640, generator=torch.Generator().manual_seed(0))
    x = x * torch.logspace(0, -1, len(lengths))[:, None, None]
    lengths = torch.tensor(lengths)
    return Stream(x, lengths, torch.arange(x.shape[1]) < lengths[:, None])


def whisper_features(samples, bins=80):
    extractor = WhisperFeatureExtractor(feature_size=bins)
    return extractor(samples.numpy(), sampling_rate=16000, return_tensors="pt").input_features


@torch.no_grad()
def assert_equals_the_library(kind, source, tolerance):
    """Whisper is given 30 s, since the library takes nothing else."""
    clip = sound(750 if kind == "whisper" else 20)
    samples = clip.x.flatten(1)
    samples[:, -640:] = 0  # the library reflects the end of a clip that fills its window
    ours = list(frontend(kind, source).hidden_states(samples, clip.mask))
    if kind == "whisper":
        network = WhisperModel.from_pretrained(source).encoder
        theirs = network(whisper_features(WHISPER_LEVEL * samples), output_hidden_states=True)
        ours[-1] = network.layer_norm(ours[-1])
    else:
        network = Wav2Vec2Model.from_pretrained(source)
        theirs = network(F.pad(samples, (40, 40)), output_hidden_states=True)
        if network.config.do_stable_layer_norm:
            ours[-1] = network.encoder.layer_norm(ours[-1])
    expected = [*theirs.hidden_states[:-1], theirs.last_hidden_state]
    torch.testing.assert_close(ours, expected, atol=tolerance, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_every_layer_equals_the_librarys(folders, kind):
    assert_equals_the_library(kind, folders[kind], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("config", ["whisper_av", "wav2vec2_av"])
def test_the_published_model_fits_its_config_and_equals_the_librarys(config):
    part = Experiment.named(config).config.model.frontends["audio"]
    stated = part.options["pretrained"]
    assert frontend(part.name, stated, layers=1).checkpoint.name == stated["name"]
    assert_equals_the_library(part.name, stated["name"], 2e-3)


@pytest.mark.parametrize("bins", [80, 128])
@pytest.mark.parametrize("frames", [1, 30])
def test_the_log_mel_equals_the_librarys_even_with_the_peak_at_the_end(bins, frames):
    samples = 1e-4 * sound(frames).x.flatten(1)
    samples[0, -1] = 1
    with torch.autocast("cpu", torch.bfloat16):
        ours = LogMel(bins)(samples)
    expected = whisper_features(samples, bins)[..., : 4 * frames]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lengths", [(9, 30, 1), (1360, 720, 700, 12)])
@torch.no_grad()
def test_a_clip_of_any_length_gives_the_same_alone_and_in_a_batch(folders, kind, lengths):
    module, batch = frontend(kind, folders[kind], dim=8, layers=1), sound(*lengths)
    together = module(batch).x
    assert together.shape == (len(lengths), max(lengths), 8)
    for row, length in enumerate(lengths):
        rows = slice(row, row + 1)
        clip = Stream(batch.x[rows, :length], batch.lengths[rows], batch.present[rows, :length])
        torch.testing.assert_close(module(clip).x, together[rows, :length], atol=2e-4, rtol=1e-3)
        assert not together[row, length:].any()


@torch.no_grad()
def test_the_windows_of_a_long_clip_are_joined_in_place(folders, monkeypatch):
    module = frontend("whisper", folders["whisper"])
    monkeypatch.setattr(
        module, "encode_window", lambda samples, mask: samples.view(*mask.shape, -1)
    )
    for frames in (699, 700, 701, 750, 751, 1350, 1351, 2100):
        clip = sound(frames)
        assert module(clip).x.equal(clip.x)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_frozen_means_no_gradients_and_no_dropout(folders, kind, frozen, weighted):
    module = frontend(kind, folders[kind], frozen=frozen, weighted=weighted).train()
    first, second = (module(sound(6, 4)).x for _ in range(2))
    assert first.equal(second) == frozen
    first[..., 0].sum().backward()
    for key, weight in module.named_parameters():
        assert (weight.grad is None) == (frozen and key.startswith("pretrained.")), key


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2"])
def test_a_saved_model_needs_nothing_of_its_source(folders, kind, tmp_path):
    source = shutil.copytree(folders[kind], tmp_path / "source")
    options = [f"pretrained={json.dumps(str(source))}", "frozen=true"]
    values = read_config(toy.SCALED / f"{kind}_av.yaml")
    values = apply_overrides(values, [f"model.frontends.audio.{each}" for each in options])
    config = validate(ExperimentConfig, values, "config")
    tokenizer = Tokenizer.fit(config.tokens, ["go at"])
    model = Model(config, len(tokenizer)).eval()
    model.frontends["audio"].load_pretrained()
    (folder := tmp_path / "model").mkdir()
    saved = SavedConfig.of(config, streams=["a"], synthetic=False)
    SavedModel(saved, model, tokenizer).save(folder)
    shutil.rmtree(source)

    loaded, audio = SavedModel.load(folder).model, collate_streams([toy.example("go")])["audio"]
    assert loaded.embed("audio", audio)["audio"].x.equal(model.embed("audio", audio)["audio"].x)
    assert not any(x.requires_grad for x in loaded.frontends["audio"].pretrained.parameters())


def test_building_reads_no_weights_and_starting_without_them_is_refused(folders, tmp_path):
    shutil.copy(folders["whisper"] / "config.json", tmp_path)
    config = PartConfig(name="whisper", pretrained=str(tmp_path))
    module, written_out = build("audio frontend", config, ((640,),), "config", "audio")
    assert written_out.options["pretrained"]["d_model"] == 16
    with pytest.raises(UserError, match="incomplete or damaged"):
        module.load_pretrained()


def test_a_checkpoint_that_lacks_a_weight_or_is_cut_short_is_refused(folders, tmp_path):
    file = shutil.copytree(folders["whisper"], tmp_path / "copy") / "model.safetensors"
    weights = {key: x.clone() for key, x in load_file(file).items() if "conv2.w" not in key}
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(UserError, match=r"no weights for encoder\.conv2\.weight"):
        frontend("whisper", file.parent)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(UserError, match="incomplete or damaged"):
        frontend("whisper", file.parent)


def test_mistakes_get_one_line(folders, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    whisper = folders["whisper"]
    sizes = {"d_model": 16, "encoder_layers": 2, "encoder_ffn_dim": 32, "name": str(whisper)}
    for source, options, message in [
        ("nobody/nothing", {}, "cannot fetch it from Hugging Face"),
        ("not a name", {}, "check the name"),
        (whisper / "absent", {}, "no such folder; correct the path"),
        (whisper / "model.safetensors", {}, "is a file"),
        (folders["wav2vec2"], {}, "name a whisper model"),
        (whisper, {"layers": 3}, "has 2 layers"),
        (whisper, {"shape": (4, 80)}, "set audio.kind to waveform"),
        (sizes | {"encoder_attention_heads": 4}, {}, "encoder_attention_heads is 2, not 4"),
    ]:
        with pytest.raises(UserError, match=message) as error:
            frontend("whisper", source, **options)
        assert "\n" not in str(error.value)
