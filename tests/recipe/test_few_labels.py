import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from avsr.data.directory import read_directory, write_directory
from avsr.data.manifest import Manifest, hashed_clip_id
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.recipe.experiment import Experiment
from avsr.recipe.pretrained import check_no_test_overlap
from avsr.recipe.pseudo_labels import Labeller, label_directory
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.training_record import TrainingRecord
from avsr.train.loop import Trainer
from tests import toy

COMPACT = toy.SCALED / "compact.yaml"
LEARNS = "{epochs: 50, batch_size: 4, learning_rate: 0.01}"


@pytest.fixture
def layout(tmp_path):
    """Half of the toy's training clips have lost their text."""
    layout = toy.prepared(tmp_path)
    clips = read_directory(layout.data / "partial/train")
    write_directory(layout.data / "partial/train", clips[:12])
    bare = [replace(each, text="", words=()) for each in clips[12:]]
    write_directory(layout.data / "partial/unlabelled", bare)
    (tmp_path / "truth.json").write_text(json.dumps({each.id: each.text for each in clips[12:]}))
    return layout


@pytest.fixture
def train(avsr, layout):
    def run(name, settings, *options):
        path = layout.out / f"{name}.yaml"
        path.write_text(f"base: {COMPACT}\n{settings}\n")
        grammar = ("--grammar", layout.out / "grammar.txt")
        return avsr(
            "train", "--out", layout.out, "--config", path, "--tag", name, *grammar, *options
        )

    return run


@pytest.mark.slow
def test_a_teacher_named_by_its_config_is_trained_first_and_labels_the_rest(train, layout):
    teacher = layout.out / "teacher.yaml"
    teacher.write_text(f"base: {COMPACT}\ntrain: {LEARNS}\n")
    settings = f"train: {{epochs: 1, pseudo_labels: {{teacher: {teacher}, confidence: 0.0}}}}"
    assert "24 training" in train("student", settings).err
    folder, truth = layout.experiment("student") / "partial", layout.out / "truth.json"
    labelled = read_directory(folder / "pseudo_labels")
    assert {each.id: each.text for each in labelled} == json.loads(truth.read_text())
    assert all(each.words for each in labelled)
    assert "model-labelled" in (folder / "pseudo_labels/labelled_by").read_text()
    assert all(TrainingRecord.read(folder / "model").has_clip(each.id) for each in labelled)

    before = toy.snapshot(layout.out / "exp")
    assert train("student", settings).status == 0
    assert not toy.rewritten(layout.out / "exp", before)

    confidences = sorted(map(float, read_table(folder / "pseudo_labels/confidence").values()))
    train("student", settings.replace("0.0", str(confidences[6] - 0.0006)))
    assert 6 <= len(read_directory(folder / "pseudo_labels")) < 12
    assert (
        "none of its 12 transcripts was kept" in train("student", settings.replace("0.0", "1")).err
    )


def test_distillation_reaches_the_clips_without_text(train, layout, toy_run):
    teacher = toy_run.model("toy", "partial")
    settings = f"train: {{streams: [v], epochs: 2, distil: {{teacher: {teacher}, streams: a}}}}"
    result = train("student", settings)
    assert result.status == 0 and "streams v, 24 training" in result.err
    weights = load_file(layout.model("student", "partial") / "model.safetensors")
    assert not any("audio" in key for key in weights)


def test_pretraining_reads_no_text_and_its_network_starts_the_next(train, layout):
    heads = "{ctc: null, frames: null, early_frames: null, units: {name: masked_units, units: 6}}"
    settings = f"model: {{heads: {heads}}}\naugment: {{splice: 0}}\n"
    assert "24 training" in train("pre", settings + "train: " + LEARNS.replace("50", "8")).err
    folder = layout.model("pre", "partial")
    losses = [each["dev_loss"] for each in json.loads((folder / "history.json").read_text())]
    assert losses[-1] < 0.92 * losses[0]  # only masked frames count, and a hidden word is random
    started = train("tuned", "train: {epochs: 1}", "--init", folder).err
    assert (
        "encoder, frontends.audio, frontends.video, fusion" in started and "12 training" in started
    )
    later = "train: {epochs: 1, masked_prediction: {features: encoder.1}}"
    assert "give --init" in train("second", settings + later).err
    assert train("second", settings + later, "--init", folder).status == 0


def test_a_teacher_that_saw_a_test_clip_is_refused(train, layout):
    train("teacher", "train: {epochs: 1}")
    teacher = layout.model("teacher", "partial")
    (teacher / "utt2spk").write_text("overlapped1 s1\n")
    for key in ("distil", "pseudo_labels"):
        result = train("student", f"train: {{{key}: {{teacher: {teacher}}}}}")
        assert result.status == 2 and "was trained on 'overlapped1'" in result.err


def test_a_config_that_needs_itself_is_refused(train, layout):
    result = train("loop", f"train: {{init: {layout.out / 'loop.yaml'}}}")
    assert result.status == 2 and "needs itself" in result.err


def test_averaging_keeps_the_mean_of_the_last_epochs(train, layout, monkeypatch):
    epochs, end = [], Trainer.finish_epoch

    def recording(self, figures):
        epochs.append({key: value.clone() for key, value in self.task.model.state_dict().items()})
        end(self, figures)

    monkeypatch.setattr(Trainer, "finish_epoch", recording)
    assert train("mean", "train: {epochs: 4, average: 3}").status == 0
    for key, saved in load_file(layout.model("mean", "partial") / "model.safetensors").items():
        last = torch.stack([each[key] for each in epochs[1:]])
        torch.testing.assert_close(saved, last.mean(0) if saved.is_floating_point() else last[-1])


def test_a_model_that_saw_the_withheld_text_is_refused(train, layout):
    train("teacher", "train: {epochs: 1}")
    teacher = layout.model("teacher", "partial")
    (teacher / "utt2spk").write_text("train30 s1\n")
    with (layout.data / "partial/unlabelled/utt2spk").open("a") as table:
        table.write(f"{hashed_clip_id('s1', 'train30')} s1\n")
    with pytest.raises(
        UserError, match=f"the text of '{hashed_clip_id('s1', 'train30')}', withheld"
    ):
        check_no_test_overlap(teacher, layout, Manifest.read(layout.data).splits[0])


def test_a_student_skips_the_clips_that_only_its_teacher_can_read(avsr, tmp_path, toy_run):
    out = toy.prepared(tmp_path, no_face=["train0"]).out
    teacher = f"train.distil={{teacher: {toy_run.model('toy', 'partial')}, streams: a}}"
    sets = ("--set", teacher, "--set", "train.epochs=1")
    assert (
        "23 training"
        in avsr("train", "--out", out, "--config", COMPACT, "--streams", "v", *sets).err
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("train: {init: compact}", "--tag compact: compact is trained first"),
        ("train: {pseudo_labels: {teacher: openai/whisper-tiny, aligner: few}}", "language"),
    ],
)
def test_mistakes_are_found_before_any_other_model_is_trained(train, layout, settings, message):
    assert message in train("compact", settings).err
    assert not (layout.out / "exp").exists()


@pytest.mark.slow
def test_late_fusion_is_one_line(train, avsr, layout):
    assert train("late", "model: {fusion: {name: late}}\ntrain: {epochs: 2}").status == 0
    assert {path.name for path in layout.experiment("").iterdir()} == {"late", "late_v", "late_a"}
    assert avsr("decode", "--out", layout.out, "--tag", "late", "--snr", "0").status == 0


def test_pseudo_labels_take_the_case_of_the_training_text(layout, toy_run):
    train = layout.data / "partial/train"
    write_directory(train, [replace(x, text=x.text.upper()) for x in read_directory(train)])
    settings = ["train.pseudo_labels={teacher: toy, confidence: 0}"]
    student = Experiment.named(str(COMPACT), settings).config
    labeller = Labeller(student, toy_run.model("toy", "partial"), None, 0)
    labelled = label_directory(
        labeller, None, layout, train.with_name("unlabelled"), layout.out / "labels"
    )
    assert labelled and all(each.text.isupper() for each in labelled)


@pytest.mark.parametrize("frames", [1, 10_000])
def test_pseudo_labels_are_batched_as_their_recognizer_asks(layout, toy_run, monkeypatch, frames):
    (config := layout.out / "own.yaml").write_text(
        f"base: {COMPACT}\nsearch: {{batch_frames: {frames}}}\n"
        "train: {pseudo_labels: {teacher: toy, confidence: 0}}\n"
    )
    student, plain, calls = Experiment.named(str(config)).config, NeuralRecognizer.recognize, []

    def recognize(self, examples, view):
        calls.append((self.batch_frames, len(examples) > 1))
        return plain(self, examples, view)

    monkeypatch.setattr(NeuralRecognizer, "recognize", recognize)
    labeller = Labeller(student, toy_run.model("toy", "partial"), None, 0)
    label_directory(
        labeller, None, layout, layout.data / "partial/unlabelled", layout.out / "labels"
    )
    assert max(calls) == (frames, frames > 1)
