import numpy as np
import pytest

from avsr.face import tracker
from avsr.face.clip import read_mouths, read_points
from avsr.face.identity import Gallery, NewTrack
from avsr.face.lips import OPENING
from avsr.face.scene import streams_of, watch
from avsr.face.spec import CropSpec
from avsr.media.source import ArraySource, FileSource
from avsr.media.video import read_pictures
from tests.face.drawing import scene
from tests.media.builders import write_media


def watched(frames, *args):
    return list(watch(ArraySource(np.array(frames)), *args))


def test_people_enter_leave_and_return():
    # The faces are identical, so they are drawn too small for an entry to look like a cut.
    left, right = (90, 150, 0.6, 0), (290, 150, 0.6, 0)
    faces_by_frame = [(left,)] * 20 + [(left, right)] * 20 + [(left,)] * 10 + [(left, right)] * 15
    scenes = watched([scene(*faces, size=(380, 240)) for faces in faces_by_frame], CropSpec())
    assert [each.frame for each in scenes] == list(range(65))
    assert [list(each.faces) for each in scenes] == [
        [1, 2][: len(faces)] for faces in faces_by_frame
    ]
    box = scenes[-1].faces[2].box
    assert box[0] < 290 < box[2]
    assert box[1] < 150 < box[3]
    arrays = streams_of(scenes, 2)
    assert arrays["found"].tolist() == [len(faces) == 2 for faces in faces_by_frame]
    assert arrays["video"].any(axis=(1, 2)).tolist() == arrays["found"].tolist()
    assert streams_of(scenes, 3) == {}


def test_lips_are_measured_apart_from_the_head():
    openings = 3 + 3 * np.sin(np.arange(25))
    frames = [
        scene((90, 150, 1, opening), (290, 150 + opening, 1, 1), size=(380, 240))
        for opening in openings
    ]
    talks, nods = np.array([[f.lips[OPENING] for f in s.faces.values()] for s in watched(frames)]).T
    assert np.corrcoef(talks[1:], np.diff(openings))[0, 1] > 0.9
    assert nods.std() < 0.2 * talks.std()


@pytest.mark.parametrize("largest", [90, 290])
def test_of_a_crowd_the_largest_faces_are_followed(monkeypatch, largest):
    monkeypatch.setattr(tracker, "MAX_FACES", 1)
    small, large = (380 - largest, 150, 0.6, 0), (largest, 150, 1, 0)
    scenes = watched([scene(small, large, size=(380, 240))] * 10)
    assert [list(each.faces) for each in scenes] == [[1]] * 10
    assert scenes[-1].faces[1].landmarks[48:, 0].mean() == pytest.approx(largest, abs=3)


def test_a_crowd_shot_does_not_stop_the_speaker_from_being_followed(real_data):
    scenes = list(watch(FileSource(real_data / "inputs/crowd_shot.mp4")))
    assert [len(each.faces) for each in scenes] == [1] * 150 + [tracker.MAX_FACES] * 50 + [1] * 75
    assert scenes[0].faces.keys() == scenes[-1].faces.keys()


def test_two_faces_never_share_a_number_and_a_short_unknown_track_gets_none():
    one, other = (row.copy for row in np.eye(2))  # an embedding is given as a function
    place = np.random.default_rng(0).uniform(0, 100, (68, 2))
    gallery = Gallery()
    assert gallery.identify([NewTrack([one], place, 9)], [], 0) == [1]
    gallery.update(1, [one], place, 0)
    new_tracks = [NewTrack([view], place, age) for view, age in [(other, 1), (one, 1), (one, 9)]]
    assert gallery.identify(new_tracks, [], 99) == [0, 1, 2]
    assert gallery.identify([NewTrack([one], place, 9)], [1], 99) == [3]


def assert_same_as_training(path, person):
    arrays = streams_of(list(watch(FileSource(path), CropSpec(), points=True)), person)
    mouths = read_mouths(path)
    assert mouths.found.any() and np.array_equal(arrays["found"], mouths.found)
    assert np.array_equal(arrays["video"], mouths.mouth)
    assert np.array_equal(arrays["landmarks"], read_points(path, mouths.landmarks, mouths.anchors))


@pytest.mark.parametrize("listeners", [[], [(90, 150, 1, 1)]], ids=["alone", "beside a listener"])
def test_crops_and_points_are_exactly_those_of_training(tmp_path, listeners):
    speaker = [(290 + at % 11, 150, 0.9, 3 + 3 * np.sin(at)) for at in range(20)]
    frames = [scene(*listeners, face, size=(380, 240)) for face in speaker]
    assert_same_as_training(write_media(tmp_path / "a.mkv", frames), 1 + len(listeners))


@pytest.mark.parametrize(
    ("name", "person"),
    [
        ("awkward/source.mpg", 1),
        ("awkward/two_faces.mp4", 2),
        ("awkward/scene_cut.mp4", 2),
        ("wild/clips/TUxwiVFgghE_00001.webm", 1),
        pytest.param("faces/WolfgangLanger_Pexels.mp4", 1, marks=pytest.mark.slow),
    ],
)
def test_real_crops_and_points_are_exactly_those_of_training(real_data, name, person):
    assert_same_as_training(real_data / name, person)


@pytest.mark.slow
@pytest.mark.parametrize("canvas", [(288, 720), (720, 1280)], ids=["a cut", "a small change"])
def test_people_keep_their_numbers_when_they_change_places(real_data, canvas):
    clips = [max((real_data / "grid/corpus" / who).iterdir()) for who in ("s1", "s31", "s30")]
    a, b, c = ([picture.rgb(360) for picture in read_pictures(clip, [])] for clip in clips)
    frames = np.zeros((75, *canvas, 3), np.uint8)
    for at, (left, right) in enumerate([(a, b)] * 25 + [(b, a)] * 25 + [(c, b)] * 25):
        frames[at, :288, :720] = np.hstack([left[at], right[at]])
    order = [sorted(s.faces, key=lambda person: s.faces[person].box) for s in watched(frames)]
    assert order == [[1, 2]] * 25 + [[2, 1]] * 25 + [[3, 2]] * 25


@pytest.mark.slow
def test_the_right_number_of_people_is_found_in_every_awkward_file(real_data):
    rows = (real_data / "awkward/expected.tsv").read_text(encoding="utf-8").splitlines()[1:]
    for name, outcome, _, faces, _ in (row.split("\t") for row in rows):
        if outcome != "refuse":
            scenes = list(watch(FileSource(real_data / "awkward" / name)))
            people = {person for each in scenes for person in each.faces}
            assert people == set(range(1, int(faces) + 1)), name
