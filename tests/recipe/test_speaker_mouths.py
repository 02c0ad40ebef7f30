"""Stage 1 on recordings with several faces: each segment must get its speaker's mouth."""

import resource
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from avsr.data.directory import Segment, Utterance, read_directory, write_directory
from avsr.data.table import read_table
from avsr.face import recording
from avsr.face.choice import NO_SPEAKER
from avsr.face.scene import streams_of, watch
from avsr.face.spec import CropSpec
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.media.video import read_pictures
from avsr.media.write import write_clip
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.roi import crop_corpus, read_utterances
from tests.face.drawing import scene
from tests.face.speech import syllables, voice

SPEC, WIDE = CropSpec(), CropSpec(height=50, width=100, colour=True)
ANN, BO = 1, 2  # from left to right
# Ann speaks, Bo answers and is still speaking when Ann starts again, then somebody off-screen.
CUES = {"a": (0, 40, "Ann"), "b": (40, 90, "Bo"), "c": (80, 120, "Ann"), "d": (125, 160, "Cy")}


@pytest.fixture(scope="module")
def interview(tmp_path_factory):
    """The video, and what transcription reads of each of its two faces."""
    mouths = {name: np.zeros(160) for name in ("Ann", "Bo", "Cy")}
    for seed, (start, stop, name) in enumerate(CUES.values()):
        mouths[name][start:stop] = syllables(seed, stop - start)
    frames = [
        scene((90, 150, 1.1, 5 * ann), (290, 150, 0.9, 5 * bo), size=(380, 240))
        for ann, bo in zip(mouths["Ann"], mouths["Bo"], strict=True)
    ]
    path = tmp_path_factory.mktemp("interview") / "talk.mp4"
    write_clip(path, np.array(frames), voice(sum(mouths.values())))
    scenes = list(watch(FileSource(path), SPEC, points=True))
    return path, {person: streams_of(scenes, person) for person in (ANN, BO)}


def segments(video, cues, named=True):
    return [
        Utterance(
            key, name if named else "unknown", "a", video, segment=Segment("talk", a / 25, b / 25)
        )
        for key, (a, b, name) in cues.items()
    ]


def loaded(layout, spec=SPEC, streams=("video",)):
    store = Dump.of(layout, spec, streams).store
    return {each.id: store.load(each).arrays for each in read_directory(layout.data / "all")}


@pytest.mark.parametrize("named", [True, False])
def test_each_cue_gets_its_speakers_mouth(interview, tmp_path, named, caplog):
    (video, faces), layout = interview, Layout(tmp_path)
    write_directory(layout.data / "all", clips := segments(video, CUES, named))
    crop_corpus(layout, SPEC, jobs=1, most_failed=0)
    arrays, checked = loaded(layout), read_utterances(clips, SPEC)
    for key, person in {"a": ANN, "b": BO, "c": ANN}.items():
        expected = faces[person]["video"][slice(*CUES[key][:2])]
        assert np.array_equal(arrays[key]["video"], expected) and arrays[key]["found"].all()
        assert np.array_equal(checked[key].mouth, expected) and not checked[key].doubt
    assert arrays["d"] == {} and checked["d"].doubt == NO_SPEAKER
    assert read_table(layout.crops(SPEC) / "failed") == {"d": f"{video} at 5.00 s: {NO_SPEAKER}"}
    assert "1 segments do not show their speaker's mouth" in caplog.text


@pytest.mark.slow
def test_landmarks_and_other_crops_follow_the_same_faces(interview, tmp_path, monkeypatch):
    (video, faces), layout = interview, Layout(tmp_path)
    write_directory(layout.data / "all", segments(video, CUES))
    crop_corpus(layout, SPEC, jobs=1)
    scenes = list(watch(FileSource(video), WIDE))
    monkeypatch.delattr(recording, "follow_all")  # nothing is tracked again
    arrays = loaded(layout, WIDE, ("video", "landmarks", "audio"))
    for key, person in {"a": ANN, "b": BO, "c": ANN}.items():
        frames = slice(*CUES[key][:2])
        assert np.array_equal(arrays[key]["video"], streams_of(scenes, person)["video"][frames])
        assert np.array_equal(arrays[key]["landmarks"], faces[person]["landmarks"][frames])
    assert arrays["d"].keys() == {"audio"}


def test_changed_segments_get_their_faces_chosen_again(interview, tmp_path):
    (video, faces), layout = interview, Layout(tmp_path)
    fingerprints = []
    for start, stop, person in [(-5, 40, ANN), (45, 80, BO)]:
        write_directory(layout.data / "all", segments(video, {"a": (start, stop, "Ann")}))
        crops = loaded(layout)["a"]["video"]
        assert np.array_equal(crops[-35:], faces[person]["video"][stop - 35 : stop])
        fingerprints.append(Dump.of(layout, SPEC, {"video"}).fingerprints["video"])
        (layout.crops(SPEC) / "shards" / "notes.txt").touch()
        for shard in layout.crops(SPEC).glob("shards/*/"):
            (shard / "mine.txt").write_text("kept")
    assert fingerprints[0] != fingerprints[1]
    assert len(list(layout.crops(SPEC).glob("shards/*/mouth.ark"))) == 1
    assert len(list(layout.crops(SPEC).glob("shards/*/mine.txt"))) == 2


def test_a_whole_clip_in_which_no_face_speaks_is_not_labelled(interview, tmp_path):
    still = [scene((90, 150, 1, 1), (290, 150, 1, 1), size=(380, 240))] * 30
    write_clip(video := tmp_path / "listeners.mp4", np.array(still), voice(syllables(0, 30)))
    layout, clip = Layout(tmp_path), Utterance("a", "Ann", "a", video)
    write_directory(layout.data / "all", [clip])
    crop_corpus(layout, SPEC, jobs=1, most_failed=100)
    assert NO_SPEAKER in read_table(layout.crops(SPEC) / "failed")["a"]
    assert loaded(layout) == {"a": {}}
    assert read_utterances([replace(clip, id="b")], SPEC)["b"].doubt == NO_SPEAKER


def test_a_second_speakers_crops_take_no_second_copy_of_the_video(interview):
    clips = segments(interview[0], {"a": (0, 40, "Ann"), "b": (40, 90, "Bo")})
    tracemalloc.start()
    mouths = read_utterances(clips, CropSpec(height=512, width=512))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mouths["b"].mouth.any(axis=(1, 2)).all()
    assert peak < 1.8 * 160 * 512 * 512


def test_a_full_disk_gives_one_line(interview, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    script = "import sys; from avsr.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-B", "-c", script, "roi", tmp_path / "a.mp4", "--out", "x.npz"]
    write_clip(tmp_path / "a.mp4", np.array([scene((160, 150, 1, 1))] * 20), np.zeros(12_800))
    result = subprocess.run(
        command, cwd=tmp_path, preexec_fn=limit_file_size, capture_output=True, check=False
    )
    [line] = result.stderr.decode().splitlines()
    assert result.returncode == 2 and "x.npz: File too large; make room" in line
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@pytest.mark.slow
def test_real_speakers_side_by_side_get_their_own_cues(real_data, tmp_path):
    """Both mouths move all the time, so only the sound and the names tell them apart."""
    clips = [sorted((real_data / "grid/corpus" / who).iterdir())[:4] for who in ("s1", "s2")]
    frames, sound = [], []
    for at, pair in enumerate(zip(*clips, strict=True)):
        sides = ([picture.rgb(360) for picture in read_pictures(clip, [])] for clip in pair)
        frames += [np.hstack(both) for both in zip(*sides, strict=True)]
        sound.append(np.resize(read_audio(pair[at % 2]), 75 * 640))
    write_clip(video := tmp_path / "talk.mp4", np.array(frames), np.concatenate(sound))
    cues = {str(at): (75 * at, 75 * at + 75, ("Ann", "Bo")[at % 2]) for at in range(4)}
    for key, mouths in read_utterances(segments(video, cues), SPEC).items():
        assert not mouths.doubt and mouths.found.all()
        assert (mouths.landmarks[..., 0] // 360 == int(key) % 2).all()
