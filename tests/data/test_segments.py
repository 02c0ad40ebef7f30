from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.archive import Archive, write_archive
from avsr.data.directory import Segment, TimedWord, Utterance, read_directory, write_directory
from avsr.data.example import PCM_SCALE, ExampleStore
from avsr.data.manifest import Split, hashed_clip_id, segment_id
from avsr.data.overlap import check_disjoint, leaked
from avsr.errors import UserError
from avsr.recognizers.training_record import TrainingRecord
from tests.data.clips import write_store

FRAMES = 12
MOUTH = np.arange(1, 1 + FRAMES * 4, dtype=np.uint8).reshape(FRAMES, 2, 2)
SOUND = np.arange(1, FRAMES * 640 - 300, dtype=np.int16)


def part(key, recording, start=0.0, end=1.0, speaker="s1"):
    segment = Segment(recording, start, end)
    return Utterance(key, speaker, "bin", Path(f"/{recording}.mp4"), segment=segment)


def plain_cut(array, start, stop):
    return np.array([array[n] if 0 <= n < len(array) else array[0] * 0 for n in range(start, stop)])


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    write_store(folder, {"talk": MOUTH}, {"talk": SOUND, "dark": SOUND})
    return folder


def store_of(dump, *utterances):
    segments = {each.id: each.segment for each in utterances}
    return ExampleStore(dump / "crops", dump / "audio", segments=segments)


@given(st.integers(-8, FRAMES - 1), st.integers(9, 30), st.floats(-0.015, 0.015))
def test_every_stream_is_cut_at_the_same_frames_and_padded(dump, first, count, off):
    utterance = part("word", "talk", first / 25 + off, (first + count) / 25 + off)
    store = store_of(dump, utterance)
    arrays, stop = store.load(utterance).arrays, first + count
    assert store.frames == {"word": count} and list(store.sounds) == ["word"]
    assert np.array_equal(arrays["video"], plain_cut(MOUTH, first, stop))
    assert arrays["found"].tolist() == [0 <= n < FRAMES for n in range(first, stop)]
    sound = np.pad(SOUND, 640 * 50)[640 * (50 + first) : 640 * (50 + stop)]
    assert np.array_equal(np.round(arrays["audio"] * PCM_SCALE), sound.reshape(count, 640))


def test_failures_are_by_utterance_and_whole_recordings_mix_with_segments(dump):
    whole = Utterance("talk", "s1", "", Path("talk.mp4"))
    blind, late = part("blind", "dark"), part("late", "talk", 5, 6)
    store = store_of(dump, whole, blind, late)
    assert store.frames == {"talk": FRAMES, "blind": 25}
    assert store.load(blind).arrays.keys() == {"audio"}
    assert store.failures["video"]["blind"] == "unreadable"
    assert "outside talk" in store.failures["audio"]["late"] and not store.load(late).arrays
    assert np.array_equal(store.load(whole).arrays["video"], MOUTH)
    with pytest.raises(UserError, match="differs"):
        store.load(part("blind", "dark", 0.2, 0.4))


def test_rows_are_read_without_the_rest_and_a_short_file_is_refused(tmp_path):
    write_archive(tmp_path / "a.scp", {"a": np.asfortranarray(MOUTH)})
    (tmp_path / "a.ark").write_bytes((tmp_path / "a.ark").read_bytes()[:-1])
    assert np.array_equal(Archive(tmp_path / "a.scp").rows("a", 2, 5), MOUTH[2:5])
    with pytest.raises(UserError, match="cut short"):
        Archive(tmp_path / "a.scp").rows("a", 2, FRAMES)


def test_a_directory_with_segments_is_keyed_by_recording_and_reads_back(tmp_path):
    words, segment = (TimedWord("bin", 0.25, 0.5),), Segment("talk", -0.04, 1.12)
    utterances = [
        Utterance("a", "s1", "bin", Path("/talk.mp4"), words, Path("/talk.wav"), segment),
        Utterance("whole", "s1", "", Path("/whole.mp4")),
    ]
    write_directory(tmp_path, utterances)
    assert (tmp_path / "video.scp").read_text() == "talk /talk.mp4\nwhole /whole.mp4\n"
    assert (tmp_path / "segments").read_text() == "a talk -0.040 1.120\nwhole whole 0.000 -1.000\n"
    assert read_directory(tmp_path) == utterances


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a talk 1", "recording start end"),
        ("a talk 2 1", "end after it starts"),
        ("a talk 0 nan", "end after it starts"),
        ("a talk 16000 48000", "give seconds"),
        ("a other 0 1", "'other' is in segments and not in video.scp"),
        ("b talk 0 1", "both text and segments"),
    ],
)
def test_a_wrong_segment_is_named(tmp_path, line, message):
    write_directory(tmp_path, [part("a", "talk")])
    (tmp_path / "segments").write_text(line)
    with pytest.raises(UserError, match=message):
        read_directory(tmp_path)


SPLIT = Split(name="x", protocols=["t"], comparable=False, note="")


def leak(data, utt2spk):
    record = TrainingRecord.of(utt2spk)
    return leaked(data, SPLIT, record.has_clip, record.has_speaker)


def write_sets(data, **recordings):
    sets = {name: [part(f"in_{name}", recording)] for name, recording in recordings.items()}
    for name, members in sets.items():
        write_directory(data / "x" / name, members)
    write_directory(data / "all", [each for members in sets.values() for each in members])


@pytest.mark.parametrize(
    "change",
    [
        {"train": "b"},
        {"train": "c"},
        {"dev": "c"},
        {"unlabelled": "b"},
        {"unlabelled": hashed_clip_id("s1", "c")},
    ],
)
def test_no_recording_may_lie_in_two_sets(tmp_path, change):
    sets = {"train": "a", "unlabelled": "a", "dev": "b", "test_t": "c"}
    write_sets(tmp_path, **sets)
    check_disjoint(tmp_path, SPLIT)
    write_sets(tmp_path, **sets | change)
    with pytest.raises(UserError, match=r"'[bc]' is in"):
        check_disjoint(tmp_path, SPLIT)


def test_a_model_that_saw_any_of_a_test_recording_is_found_out(tmp_path):
    write_sets(tmp_path, train="a", other="c", test_t="c")
    for seen in ("c", "in_other", segment_id("c", 4), hashed_clip_id("s1", "c")):
        assert leak(tmp_path, {seen: "s1"}) == "c"
    assert leak(tmp_path, {"in_train": "s1", "c_1": "s1"}) is None
