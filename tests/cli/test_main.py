import json
import subprocess
import sys

import numpy as np
import pytest

from tests import toy


def run_without(modules, *arguments):
    """The command, in a Python where these modules cannot be imported."""
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({modules!r}));"
        "from avsr.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_needs_no_heavy_library():
    result = run_without(["torch", "numpy", "av", "mediapipe"], "--help")
    assert result.returncode == 0 and "transcribe" in result.stdout


def test_checking_the_options_does_not_import_torchs_compiler(tmp_path):
    configs = "demo,demo_conformer,lipnet,transducer,words,auto_avsr_av"
    result = run_without(["torch._dynamo"], "plan", "--config", configs, "--out", tmp_path)
    assert result.stdout.split() == configs.split(","), result.stderr


def test_two_configs_in_one_command_give_the_weights_that_each_gives_alone(avsr, tmp_path):
    first, second = (toy.SCALED / name for name in ("transducer.yaml", "compact.yaml"))
    weights = []
    for name, configs in {"alone": second, "together": f"{first},{second}"}.items():
        out = toy.prepared(tmp_path / name).out
        result = avsr("train", "--out", out, "--config", configs, "--set", "train.epochs=1")
        assert result.status == 0, result.err
        [file] = out.glob("exp/compact*/partial/model/model.safetensors")
        weights.append(file.read_bytes())
    assert weights[0] == weights[1]
    tags = [f"--tag={each.name}" for each in out.glob("exp/*")]
    assert avsr("decode", "--out", out, "--snr", "clean", *tags).status == 0
    assert len(list(out.glob("exp/*/partial/decode"))) == 2


def test_a_node_without_video_libraries_trains_and_decodes_from_archives(tmp_path):
    out, absent = toy.prepared(tmp_path).out, ["av", "mediapipe", "cv2"]
    train = ["train", "--config", toy.SCALED / "compact.yaml", "--set", "train.epochs=1"]
    for blocked in (absent, [*absent, "torch"]):  # a rerun has no need of torch either
        for command in (train, ["decode"]):
            result = run_without(blocked, *command, "--out", out, "--tag", "t")
            assert result.returncode == 0, result.stderr
    assert list(out.glob("exp/t/partial/decode/*/text"))


def test_doctor_gives_the_fix_for_what_is_missing():
    result = run_without(["av", "sacrebleu"], "doctor")
    missing = [line for line in result.stdout.splitlines() if line.startswith("MISSING")]
    assert result.returncode == 1 and len(missing) == 2
    assert "pip install 'av" in missing[0] and "pip install sacrebleu" in missing[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan --config compcat", "did you mean 'compact'"),
        ("plan --set train.epoch=3", "unknown key 'train.epoch'; did you mean 'epochs'"),
        ("plan --set train.epochs=many", "'train.epochs' is 'many'"),
        ("plan --set model.encoder.hiden=3", "'model.encoder.hiden'; did you mean 'hidden'"),
        ("plan --set model.encoder.name=bilstn", "did you mean 'bilstm'"),
        ("plan --set model.heads.ctc.reads=outptu", "did you mean 'output'"),
        ("plan --set model.fusion.name=fusionnet --set model.fusion.heads=7", "multiple of heads"),
        ("plan --set search.gramar=false", "did you mean 'grammar'"),
        ("plan --set epochs", "expected KEY=VALUE"),
        ("plan --streams video", "--streams video"),
        ("plan --snr loud", "--snr loud"),
        ("plan --noise nowhere", "nowhere: not a folder of sound files"),
        ("plan --damage smeared", "--damage smeared: choose from covered"),
        ("plan --ngpu 99", "--ngpu 99"),
        ("plan --init nowhere", "not a saved model"),
        ("plan --config compact,compact", "one tag"),
        ("train --config compact,lipnet --tag t", "one tag"),
        ("roi clip.mp4 --out x.npz --config compact,lipnet", "give one config"),
        ("features --kaldi --config compact,lipnet", "give one config"),
        ("train --epochs 3", "--epochs"),
        ("train --out nowhere", "run stage 0"),
        ("transcribe clip.mp4 --model nowhere", "not a saved model"),
        ("roi nowhere.mp4 --out x.npz", "nowhere.mp4"),
        ("roi clip.mp4 --out clip.mp4", ".npz"),
        ("score ref hyp", "ref"),
        ("nonsense", "'nonsense'. See avsr --help"),
        ("--nonsense", "See avsr --help"),
        ("corpus build", "See avsr corpus build --help"),
        ("train --out", "See avsr train --help"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(avsr, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = avsr(*arguments.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_score_prints_json(avsr, tmp_path):
    (tmp_path / "ref").write_text("a one two three four\nb five\n")
    (tmp_path / "hyp").write_text("a one two three four\nb\n")
    scores = json.loads(avsr("score", tmp_path / "ref", tmp_path / "hyp", "--json").out)
    assert (scores["wer"], scores["errors"], scores["words"]) == (20, 1, 5)
    assert {"cer", "bleu"} <= scores.keys()


def test_kaldi_features_load_in_kaldiio(tmp_path):
    import kaldiio

    from avsr.recipe.experiment import Experiment
    from avsr.recipe.kaldi_export import write_features

    layout = toy.prepared(tmp_path)
    write_features(layout, Experiment.named("compact").config)
    features = kaldiio.load_scp(str(tmp_path / "dump/kaldi/feats.scp"))
    assert features["train0"].shape == (4 * len(toy.example("go at", 0)), 40)


def test_roi_writes_the_arrays_of_one_video(avsr, real_data, tmp_path):
    assert avsr("roi", real_data / "awkward/source.mpg", "--out", tmp_path / "x.npz").status == 0
    arrays = np.load(tmp_path / "x.npz")
    shapes = {
        name: (arrays[name].shape, arrays[name].dtype) for name in ("mouth", "found", "audio")
    }
    assert shapes == {
        "mouth": ((75, 96, 96), "u1"),
        "found": ((75,), "?"),
        "audio": ((48000,), "f4"),
    }
