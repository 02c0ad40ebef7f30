import json
import re
import shutil
import unicodedata
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import avsr
from avsr.cli.main import main
from avsr.data.example import Example
from avsr.errors import UserError
from avsr.media.video import read_pictures
from avsr.models.model import Model
from avsr.personalise.enrolment import enrol as enrol_module
from avsr.personalise.enrolment import takes as enrol_takes
from avsr.personalise.enrolment.enrol import enrol
from avsr.personalise.enrolment.stored_takes import load_takes
from avsr.personalise.private_records import private_folder
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from avsr.recognizers.enrolled.templates import Match
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.transcribe.crops_file import read_window
from avsr.transcribe.pipeline import TranscriptionPipeline
from tests import toy
from tests.recognizers.mouths import mouthed

PHRASES = {"νερό": "aoim", "no": "imao", "أنا بخير": "omia"}


def record(folder, phrases, takes=3):
    """Arrays in place of videos, so that no face need be found."""
    for phrase, shapes in phrases.items():
        (folder / phrase).mkdir(parents=True, exist_ok=True)
        for take in range(takes):
            with (folder / phrase / f"{take}.MOV").open("wb") as file:
                np.save(file, mouthed(shapes, [take, *phrase.encode()], 10 + 6 * take, 10))
    return folder


def taught(folder, out, model=None, **options):
    def read_mouths(path, spec):
        if not path.stat().st_size:
            raise UserError(f"{path}: is empty")
        crops = np.load(path)
        return SimpleNamespace(mouth=crops, found=np.ones(len(crops), bool), warnings=[])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enrol_takes, "read_mouths", read_mouths)
        patch.setattr(enrol_takes, "FileSource", lambda path: SimpleNamespace(seconds=1))
        return enrol(folder, out, model, workers=1, **options)


def read(model, *parts):
    crops = np.concatenate(parts)
    example = Example("", {"video": crops, "found": np.ones(len(crops), bool)})
    return [each.word for each in EnrolledRecognizer.load(model).recognize([example], "v")[0]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("enrolled")
    record(root / "takes", {unicodedata.normalize("NFD", x): y for x, y in PHRASES.items()})
    taught(root / "takes", root / "model")
    return root / "model"


def copy_of(model, out):
    """The vocabulary together with its private folder."""
    shutil.copytree(private_folder(model), private_folder(out))
    return shutil.copytree(model, out)


def files_holding(data, folder):
    return [path for path in folder.rglob("*") if path.is_file() and data in path.read_bytes()]


def segments(model, crops, tmp_path):
    found, silence = np.ones(len(crops), bool), np.zeros(640 * len(crops))
    np.savez(tmp_path / "crops.npz", mouth=crops, found=found, audio=silence)
    return avsr.load(model).transcribe(tmp_path / "crops.npz")


def test_taught_phrases_are_read_in_other_light_and_between_pauses(model):
    takes = [mouthed(shapes, 99, 15, 15, light=0.6) for shapes in PHRASES.values()]
    assert read(model, *takes) == list(PHRASES)
    assert json.loads((model / "enrolment.json").read_text())["top1"] == 100


@pytest.mark.parametrize("shapes", ["", "iaiai", "aoao", "aoimiaomaiaoa"])
def test_a_still_mouth_and_untaught_phrases_are_not_recognised(model, shapes):
    assert read(model, mouthed(shapes, 99, 15, 15)) == []


def test_a_fidget_before_the_phrase_is_passed_over(model):
    assert read(model, mouthed("i", 99, 10, 3), mouthed("aoim", 99, 0, 10)) == ["νερό"]


def test_a_long_recording_is_read_where_no_turn_is_found(model, tmp_path):
    crops = np.concatenate([mouthed(shapes, 99, 35, 35) for shapes in PHRASES.values()])
    found, silence = np.ones(len(crops), bool), np.zeros(640 * len(crops))
    np.savez(tmp_path / "long.npz", mouth=crops, found=found, audio=silence)
    spec = avsr.load(model).spec
    window = read_window(tmp_path / "long.npz", spec.crop)  # which has no scores of speech
    stretches = TranscriptionPipeline(spec, "long", [], ["v"], None).run(
        spec.load(), [window], whole=False
    )
    assert [x.text for each in stretches for x in each.segments] == list(PHRASES)


def test_phrases_are_added_without_the_old_recordings(model, tmp_path, caplog):
    out, folder = copy_of(model, tmp_path / "out"), record(tmp_path / "new", {"yes": "aoim"})
    (folder / "yes" / "broken.mp4").touch()
    shutil.copy(folder / "yes" / "0.MOV", folder / "yes" / "0 copy.MOV")
    config = out / "config.yaml"
    config.write_text(re.sub("threshold: .*", "threshold: 9.5", config.read_text()))
    with caplog.at_level("INFO", "avsr"):
        report = taught(folder, out)
    assert "9 takes are kept from before" in caplog.text and "threshold was 9.50" in caplog.text
    assert report.takes == dict.fromkeys([*PHRASES, "yes"], 3)
    assert report.alike[0] == ("yes", "νερό")
    assert read(out, mouthed("imao", 99, 15, 15)) == ["no"]


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        ([0.5], [False]),
        ([0.9], [True]),
        ([1.1], []),
        ([1.1, 1.2], []),
        ([0.5, 1.1, 3], [False, True]),
    ],
)
def test_phrases_near_the_threshold_are_uncertain(
    model, tmp_path, monkeypatch, distances, expected
):
    def matches(self, example):
        far = [distance * self.config.threshold for distance in distances]
        return [Match(x, at, (50 * at + 10, 50 * at + 40)) for at, x in enumerate(far)]

    monkeypatch.setattr(EnrolledRecognizer, "matches", matches)
    crops = np.concatenate([mouthed("aoim", 99, 15, 15)] * 3)[:150]
    assert [each.uncertain for each in segments(model, crops, tmp_path)] == expected


def test_a_long_video_of_near_misses_has_uncertain_segments(model, tmp_path):
    crops = np.concatenate([mouthed(shapes, 99, 35, 35) for shapes in PHRASES.values()])
    example = Example("", {"video": crops, "found": np.ones(len(crops), bool)})
    recognizer = EnrolledRecognizer.load(model)
    nearest = min(recognizer.matches(example))
    strict = recognizer.config.model_copy(update={"threshold": nearest.distance / 1.05})
    replace(recognizer, config=strict).save(tmp_path / "strict")
    found = segments(tmp_path / "strict", crops, tmp_path)
    assert strict.phrases[nearest.phrase] in [each.text for each in found]
    assert all(each.uncertain for each in found)


def test_a_vocabulary_killed_between_its_renames_opens_and_keeps_its_takes(model, tmp_path):
    out = copy_of(model, tmp_path / "out")
    (link := tmp_path / "link").symlink_to(out)
    for opened in (
        lambda: avsr.load(out),
        lambda: avsr.load(link),
        lambda: EnrolledRecognizer.load(out),
        lambda: taught(record(tmp_path / "new", {"yes": "aiao"}, 1), out),
    ):
        shutil.copytree(out, tmp_path / ".out.old", dirs_exist_ok=True)
        out.rename(tmp_path / ".out.draft")
        opened()
        assert out.is_dir()
    kept = {each.name: each.crops for each in load_takes(out)}
    assert len(kept) == 10
    assert np.array_equal(kept["no/2.MOV"], np.load(model.with_name("takes") / "no" / "2.MOV"))


def test_a_second_run_at_the_same_time_is_refused(model, tmp_path, monkeypatch):
    out, train_vocabulary = copy_of(model, tmp_path / "out"), enrol_module.train_vocabulary

    def teach_and_meet_another_run(*arguments):
        with pytest.raises(UserError, match="another run holds it"):
            taught(record(tmp_path / "second", {"help": "oiam"}, 1), out)
        return train_vocabulary(*arguments)

    monkeypatch.setattr(enrol_module, "train_vocabulary", teach_and_meet_another_run)
    assert set(taught(record(tmp_path / "new", {"yes": "aiao"}, 1), out).takes) == {*PHRASES, "yes"}


def test_a_users_files_stay_in_the_vocabulary(model, tmp_path):
    out, takes = copy_of(model, tmp_path / "out"), model.with_name("takes")
    with pytest.raises(UserError, match="only read"):
        taught(takes, out / "more", out)
    (out / "notes.txt").write_text("mine")
    taught(takes, out)
    assert (out / "notes.txt").read_text() == "mine"


def test_the_vocabulary_holds_no_pictures_or_file_names(model):
    frame = np.load(model.with_name("takes") / "no" / "2.MOV")[20].tobytes()
    for private in (frame, b"2.MOV"):
        assert not files_holding(private, model) and files_holding(private, private_folder(model))
    for path in (private_folder(model), *private_folder(model).rglob("*.safetensors")):
        assert path.stat().st_mode & 0o077 == 0


def test_a_copy_without_its_takes_recognises_and_loses_no_phrase(model, tmp_path):
    out = shutil.copytree(model, tmp_path / "out")
    assert read(out, mouthed("imao", 99, 15, 15)) == ["no"]
    before, new = toy.snapshot(out), record(tmp_path / "new", {"yes": "aiao"}, 1)
    for target, start in ((out, None), (tmp_path / "extended", out)):
        with pytest.raises(UserError, match=r"out\.private: lacks 9 of the takes"):
            taught(new, target, start)
    assert toy.snapshot(out) == before
    shutil.copytree(model.with_name("takes"), new, dirs_exist_ok=True)
    assert sum(taught(new, out).takes.values()) == 10


def test_a_take_that_cannot_be_learnt_from_this_time_stays_stored(model, tmp_path, monkeypatch):
    out, train_vocabulary = copy_of(model, tmp_path / "out"), enrol_module.train_vocabulary
    monkeypatch.setattr(
        enrol_module,
        "train_vocabulary",
        lambda takes, extractor: train_vocabulary(takes[1:], extractor),
    )
    taught(model.with_name("takes"), out)
    assert len(load_takes(out)) == 9


def test_a_deleted_vocabulary_s_phrases_do_not_come_back(model, tmp_path):
    shutil.rmtree(out := copy_of(model, tmp_path / "out"))
    report = taught(record(tmp_path / "new", {"yes": "aiao", "help": "oiam"}, 1), out)
    assert set(report.takes) == {"yes", "help"}


@pytest.mark.parametrize(
    ("name", "left"), [("no", 0), ("{takes}/no/", 0), ("no/2.MOV", 2), ("{takes}/no/2.MOV", 2)]
)
def test_forgetting_deletes_the_pictures_for_good(model, tmp_path, caplog, name, left):
    out, takes = copy_of(model, tmp_path / "out"), model.with_name("takes")
    assert main(["enrol", "--out", str(out), "--forget", name.format(takes=takes)]) == 0
    assert not files_holding(np.load(takes / "no" / "2.MOV")[20].tobytes(), tmp_path)
    assert ("no" in EnrolledRecognizer.load(out).config.phrases) == bool(left)
    assert taught(takes, out, model).takes.get("no", 0) == left
    assert len(load_takes(out)) == 6 + left


def test_a_forgotten_phrase_comes_back_only_if_asked_for(model, tmp_path, caplog):
    out, takes = copy_of(model, tmp_path / "out"), model.with_name("takes")
    assert "νερό" not in taught(takes, out, forget=[unicodedata.normalize("NFD", "νερό")]).takes
    assert "3 forgotten recordings are left out" in caplog.text
    assert taught(takes, out, relearn=True).takes["νερό"] == 3


@pytest.mark.parametrize(
    ("names", "message"), [(["no", "on"], "no such phrase"), (["no", "νερό"], "fewer than two")]
)
def test_a_mistaken_forget_changes_nothing(model, tmp_path, names, message):
    out = copy_of(model, tmp_path / "out")
    before = toy.snapshot(out), toy.snapshot(private_folder(out))
    with pytest.raises(UserError, match=message):
        taught(None, out, forget=names)
    assert (toy.snapshot(out), toy.snapshot(private_folder(out))) == before


def test_a_starting_model_is_kept_inside(tmp_path):
    config = toy.scaled_config("compact")
    tokenizer, start = Tokenizer.fit(config.tokens, toy.WORDS), tmp_path / "start"
    saved = SavedConfig.of(config, streams=["v"])
    SavedModel(saved, Model(config, len(tokenizer)), tokenizer).save(start)
    (start / "utt2spk").write_text("ann_1 ann\n")
    report = taught(record(tmp_path / "takes", PHRASES, 1), tmp_path / "out", start)
    shutil.rmtree(start)
    assert not files_holding(b"ann_1", tmp_path)
    assert report.top1 is None
    assert read(tmp_path / "out", np.load(tmp_path / "takes" / "no" / "0.MOV")) == ["no"]


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    folder, out = record(tmp_path / "takes", {"no": "imao"}, 1), tmp_path / "out"
    (tmp_path / "mine/notes").mkdir(parents=True)
    for given, target, message in [
        (folder / "no", out, "no sub-folder"),
        (folder, out, "one phrase"),
        (folder, folder / "model", "only read"),
        (folder, tmp_path, "only read"),
        (folder, tmp_path / "mine", "did not make"),
        (None, out, "FOLDER is missing"),
    ]:
        with pytest.raises(UserError, match=message):
            taught(given, target)
    shutil.copytree(folder / "no", folder / "yes")
    with pytest.raises(UserError, match="same recording"):
        taught(folder, out)
    assert not out.exists()


@pytest.mark.slow
def test_real_videos_are_enrolled_and_transcribed(real_data, tmp_path, capsys):
    videos = sorted((real_data / "grid" / "corpus" / "s1").glob("*.mp4"))[::300]
    for video in videos:
        (tmp_path / "takes" / video.stem).mkdir(parents=True)
        (tmp_path / "takes" / video.stem / video.name).symlink_to(video)
    assert main(["enrol", str(tmp_path / "takes"), "--out", str(tmp_path / "m"), "--nj", "1"]) == 0
    recognizer = avsr.load(tmp_path / "m")
    assert [each.text for each in recognizer.transcribe(videos[1])] == [videos[1].stem]
    films = [[each.rgb() for each in read_pictures(video, []) if each] for video in videos[:2]]
    long = [frame for film in films for frame in [film[0]] * 20 + film + [film[-1]] * 20]
    assert [each.text for each in recognizer.transcribe(np.stack(long))] == [
        x.stem for x in videos[:2]
    ]
    assert recognizer.transcribe(np.stack(long[:20])) == []
    assert "not recognised" in capsys.readouterr().err
