import json
import shutil
import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest

import avsr
from avsr.cli.main import main
from avsr.data.example import Example
from avsr.errors import UserError
from avsr.media.video import read_pictures
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.transcribe.crops_file import read_window
from avsr.transcribe.job import Job
from avsr.workflows.enrolment import takes as enrol_takes
from avsr.workflows.enrolment.enrol import enrol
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


def taught(folder, out, model=None):
    def read_mouths(path, spec):
        if not path.stat().st_size:
            raise UserError(f"{path}: is empty")
        crops = np.load(path)
        return SimpleNamespace(mouth=crops, found=np.ones(len(crops), bool), warnings=[])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enrol_takes, "read_mouths", read_mouths)
        patch.setattr(enrol_takes, "FileSource", lambda path: SimpleNamespace(seconds=1))
        return enrol(folder, out, model, workers=1)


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
    reader = avsr.load(model).reader
    window = read_window(tmp_path / "long.npz", reader.crop)  # which has no scores of speech
    stretches = Job(reader, "long", [], ["v"], None).run([window], whole=False)
    assert [x.text for each in stretches for x in each.segments] == list(PHRASES)


def test_phrases_are_added_without_the_old_recordings(model, tmp_path, caplog):
    out, folder = (
        shutil.copytree(model, tmp_path / "out"),
        record(tmp_path / "new", {"yes": "aoim"}),
    )
    (folder / "yes" / "broken.mp4").touch()
    shutil.copy(folder / "yes" / "0.MOV", folder / "yes" / "0 copy.MOV")
    with caplog.at_level("INFO", "avsr"):
        report = taught(folder, out)
    assert "9 takes that are not in" in caplog.text
    assert report.takes == dict.fromkeys([*PHRASES, "yes"], 3)
    assert report.alike[0] == ("yes", "νερό")
    assert read(out, mouthed("imao", 99, 15, 15)) == ["no"]


def test_old_takes_stay_whole_even_after_a_kill(model, tmp_path):
    shutil.copytree(model, tmp_path / ".out.draft")  # as between the two renames that replace it
    (tmp_path / ".out.old").mkdir()
    taught(record(tmp_path / "new", {"yes": "aiao"}, 1), tmp_path / "out")
    kept = {each.name: each.crops for each in enrol_takes.load_takes(tmp_path / "out")}
    assert len(kept) == 10
    assert np.array_equal(kept["no/2.MOV"], np.load(model.with_name("takes") / "no" / "2.MOV"))


def test_nothing_else_in_a_vocabulary_is_lost_or_added(model, tmp_path):
    out, takes = shutil.copytree(model, tmp_path / "out"), model.with_name("takes")
    with pytest.raises(UserError, match="only read"):
        taught(takes, out / "more", out)
    (out / ".DS_Store").touch()
    (out / ".git").mkdir()
    with pytest.raises(UserError, match=r"holds \.git,"):
        taught(takes, out)


def test_a_starting_model_is_kept_inside(tmp_path):
    config = toy.scaled_config("compact")
    tokenizer, start = Tokenizer.fit(config.tokens, toy.WORDS), tmp_path / "start"
    saved = SavedConfig.of(config, streams=["v"])
    SavedModel(saved, Model(config, len(tokenizer)), tokenizer).save(start)
    report = taught(record(tmp_path / "takes", PHRASES, 1), tmp_path / "out", start)
    shutil.rmtree(start)
    assert report.top1 is None
    assert read(tmp_path / "out", np.load(tmp_path / "takes" / "no" / "0.MOV")) == ["no"]


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    folder, out = record(tmp_path / "takes", {"no": "imao"}, 1), tmp_path / "out"
    (tmp_path / "notes.txt").touch()
    for given, target, message in [
        (folder / "no", out, "no sub-folder"),
        (folder, out, "one phrase"),
        (folder, folder / "model", "only read"),
        (folder, tmp_path, "did not make"),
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
    reader = avsr.load(tmp_path / "m")
    assert [each.text for each in reader.transcribe(videos[1])] == [videos[1].stem]
    films = [[each.rgb() for each in read_pictures(video, []) if each] for video in videos[:2]]
    long = [frame for film in films for frame in [film[0]] * 20 + film + [film[-1]] * 20]
    assert [each.text for each in reader.transcribe(np.stack(long))] == [x.stem for x in videos[:2]]
    assert reader.transcribe(np.stack(long[:20])) == []
    assert "not recognised" in capsys.readouterr().err
