"""Stage 0 and `avsr check` on real faces: one person under several names, and re-encoded copies."""

import shutil

import numpy as np
import pytest

from avsr.corpora.custom import fingerprints
from avsr.corpora.grid.naming import sentence
from avsr.data.directory import read_directory
from avsr.data.manifest import Manifest
from avsr.media.audio import read_audio
from avsr.media.video import read_pictures
from avsr.media.write import write_clip
from tests.corpora.custom.converting import CONVERSIONS, convert

pytestmark = pytest.mark.slow


@pytest.fixture
def add(real_data, tmp_path, monkeypatch):
    """Copies so many new clips of a GRID speaker, with their transcripts, into a folder."""
    monkeypatch.setattr("avsr.corpora.custom.corpus.time_words", lambda *_: {})
    unused = {x.name: iter(sorted(x.iterdir())) for x in (real_data / "grid/corpus").glob("s*")}

    def copy(folder, speaker, count):
        (folder := tmp_path / "own" / folder).mkdir(parents=True, exist_ok=True)
        videos = [next(unused[speaker]) for _ in range(count)]
        for video in videos:
            shutil.copy(video, folder)
            (folder / f"{video.stem}.txt").write_text(" ".join(sentence(video.stem)))
        return [folder / video.name for video in videos]

    return copy


@pytest.fixture
def prepare(avsr, tmp_path):
    def run(*options):
        own, out = tmp_path / "own", tmp_path / "out"
        result = avsr("prepare", "custom", "--corpus", own, "--out", out, "--nj", 1, *options)
        assert result.status == 0, result.err
        sets = {x.name: read_directory(x) for x in (out / "data/main").iterdir()}
        return Manifest.read(out / "data").splits[0], sets, result.err

    return run


def videos(clips):
    return {each.video for each in clips}


def test_days_of_one_person_are_not_unseen_speakers(add, prepare, avsr, tmp_path):
    for day, count in (("monday", 3), ("tuesday", 3), ("wednesday", 2)):
        add(day, "s1", count)
    split, _, _ = prepare()
    assert split.protocols == ["overlapped"]
    assert "Not counted as unseen" in split.note
    assert "wednesday (like " in split.note

    split, sets, _ = prepare("--unseen-speakers", "wednesday")
    assert split.protocols == ["overlapped"]
    assert [x.speaker for x in sets["test_overlapped"]].count("wednesday") == 2
    report = avsr("check", tmp_path / "own", "--nj", 1, "--out", tmp_path).out
    assert "wednesday will not count as unseen" in report

    add("guest", "s4", 2)
    split, sets, _ = prepare()
    assert split.note == "Unseen speakers: guest."
    assert {each.speaker for each in sets["test_unseen"]} == {"guest"}


def test_different_people_with_similar_faces_stay_unseen(add, prepare):
    add("s1", "s1", 5)
    add("s3", "s3", 2)  # the nearest two of GRID's faces
    assert prepare()[0].note == (
        "Unseen speakers: s3. Similar faces, taken for different people by name: s3 (like s1)."
    )


def test_two_sessions_with_other_light_and_hair_are_one_person(add, prepare):
    add("spring", "s4", 1)
    add("autumn", "s4", 5)
    assert "spring (like autumn)" in prepare()[0].note
    assert prepare()[0].protocols == ["overlapped"]


def test_an_own_test_speaker_is_compared_with_unnamed_and_second_faces(
    add, prepare, avsr, tmp_path
):
    own, (left, *ann), (right, bo), (cy, other) = (
        tmp_path / "own",
        *(add("", speaker, count) for speaker, count in (("s1", 4), ("s2", 2), ("s4", 2))),
    )
    pairs = zip(read_pictures(left, []), read_pictures(right, []), strict=False)
    write_clip(
        own / "both.mp4", (np.hstack([a.rgb(), b.rgb()]) for a, b in pairs), read_audio(left)
    )
    rows = [(each, "Ann", "train") for each in (*ann, own / "both.mp4")]
    rows += [(other, "unknown", "train"), (bo, "Bo", "test"), (cy, "Cy", "test")]
    lines = (f"{video.name},say {video.stem} to me now,{who},{part}\n" for video, who, part in rows)
    (own / "clips.csv").write_text("path,text,speaker,split\n" + "".join(lines))
    split, sets, _ = prepare()
    assert split.protocols == ["overlapped"]
    assert videos(sets["test_overlapped"]) == {bo, cy}
    assert "Bo (like Ann)" in split.note
    assert "Cy (like unknown)" in split.note
    result = avsr("check", own, "--nj", 1, "--out", tmp_path)
    assert result.status == 1
    assert "Speakers whose face is also in training: 2" in result.out


def test_copies_of_test_and_dev_clips_are_left_out_and_named(add, prepare, tmp_path, monkeypatch):
    train, (dev,), test = add("train", "s1", 4), add("dev", "s1", 1), add("test", "s1", 3)
    kinds = "half_size.webm", "crf35.mkv", "silent_30fps.mov", "mpeg4.avi"
    for number, (video, kind) in enumerate(zip([*test, dev], kinds, strict=True)):
        copy = convert(video, tmp_path / "own/train" / f"{number}_{kind}", **CONVERSIONS[kind])
        text = video.with_suffix(".txt").read_text()
        copy.with_suffix(".txt").write_text(text if number else "another transcript")
    _, sets, log = prepare()
    assert [videos(sets[x]) for x in ("train", "dev", "test_overlapped")] == [
        {*train},
        {dev},
        {*test},
    ]
    listing = tmp_path / "out/dump/stage0_failed"
    assert str(listing) in log
    assert all(f"{kind} (left out)" in listing.read_text() for kind in kinds)

    monkeypatch.setattr(fingerprints, "_read_video", None)  # a rerun decodes no video again
    assert prepare()[1] == sets


def test_a_copy_of_a_subtitled_recording_goes_with_it(add, prepare, tmp_path):
    clips, talk = add("", "s1", 7), tmp_path / "own/talk.mp4"
    pictures = (each.rgb() for clip in clips[:3] for each in read_pictures(clip, []))
    write_clip(talk, pictures, np.concatenate([read_audio(each)[:48000] for each in clips[:3]]))
    for clip in clips[:3]:
        clip.unlink()
    (tmp_path / "own/test").mkdir()
    convert(talk, tmp_path / "own/test/small.webm", **CONVERSIONS["half_size.webm"])
    talk.with_suffix(".srt").write_text("1\n00:00:03,000 --> 00:00:08,000\none way to cut it\n")
    (tmp_path / "own/test/small.srt").write_text("1\n00:00:04,000 --> 00:00:06,000\nanother\n")
    _, sets, _ = prepare()
    assert videos(sets["train"] + sets["dev"]) == set(clips[3:])


def test_unlabelled_copies_and_unseen_faces_are_left_out(add, prepare, tmp_path):
    add("train/ann", "s1", 3)
    (tested,), _ = add("test/ann", "s1", 1), add("test/bo", "s4", 1)
    (new,), _ = add("../more", "s1", 1), add("../more", "s4", 1)
    convert(tested, tmp_path / "more/renamed.avi", **CONVERSIONS["mpeg4.avi"])
    split, sets, _ = prepare("--unlabelled", tmp_path / "more")
    assert videos(sets["unlabelled"]) == {new.resolve()}
    assert "unseen" in split.protocols


def test_check_names_a_cue_that_no_visible_mouth_speaks(add, avsr, tmp_path):
    (speaking, _), (listening,) = add("../clips", "s1", 2), add("../clips", "s2", 1)
    stills = [next(read_pictures(each, [])).rgb() for each in (speaking, listening)]
    (own := tmp_path / "own").mkdir(exist_ok=True)
    write_clip(own / "talk.mp4", [np.hstack(stills)] * 75, read_audio(speaking))
    (own / "talk.vtt").write_text("WEBVTT\n\n00:00.500 --> 00:02.500\n<v Ann>bin blue at f two\n")
    result = avsr("check", own, "--nj", 1, "--out", tmp_path)
    assert result.status == 1
    assert "Clips whose speaking face is in doubt: 1" in result.out
