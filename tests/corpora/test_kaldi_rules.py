from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.corpora.base import Corpus
from avsr.corpora.writing import sortable_ids
from avsr.data.directory import Segment, Utterance, read_directory
from avsr.data.manifest import Manifest
from avsr.data.noise import add_test_noise, load_test_example
from avsr.errors import UserError
from avsr.media.write import write_clip
from avsr.recipe.conditions import NoiseChoice
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.prepare import prepare
from avsr.recipe.pretrained import check_no_test_overlap
from avsr.recognizers.training_record import TrainingRecord
from tests import toy

SPEAKERS = ["s1", "s10", "s2", "s20"]


class Folders(Corpus):
    def read(self, folder):
        return [
            Utterance(f"{x.parent.name}_{x.stem}", x.parent.name, "go at", x)
            for x in folder.glob("*/*.mp4")
        ]


class PartlySegmented(Folders):
    def cut(self, whole):
        if whole.speaker != "s1":
            return [whole]
        part = Segment(whole.id, 0.2, 0.6)
        return [Utterance(f"{whole.id}@1", whole.speaker, "go", whole.video, segment=part)]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    for speaker in SPEAKERS:
        (folder / speaker).mkdir()
        for take in "abcd":
            sound = rng.normal(0, 0.1, 16000).astype(np.float32)
            write_clip(folder / speaker / f"{take}.mp4", np.zeros((25, 16, 16, 3), "u1"), sound)
    return folder


def prepared(out, corpus, kind="Folders"):
    name = f"tests.corpora.test_kaldi_rules:{kind}"
    prepare(name, out, corpus=corpus, unseen_speakers="s20", jobs=1)
    return Layout(out)


def check_as_kaldi_does(folder):
    """The rules of utils/validate_data_dir.sh, which compares bytes."""
    rows = {x.name: [y.split() for y in x.read_bytes().splitlines()] for x in folder.iterdir()}
    keys = {name: [row[0] for row in table] for name, table in rows.items()}
    assert all(ids == sorted(set(ids)) for ids in keys.values())
    assert rows["utt2spk"] == sorted(rows["utt2spk"], key=lambda row: row[::-1])
    assert rows["utt2spk"] == [[key, who] for who, *ids in rows["spk2utt"] for key in ids]
    for name in rows.keys() & {"text", "segments", "utt2uniq", "feats.scp"}:
        assert keys[name] == keys["utt2spk"]
    segments = rows.get("segments", [])
    assert all(float(end) > float(start) for *_, start, end in segments)
    recordings = sorted({row[1] for row in segments}) or keys["utt2spk"]
    assert keys["wav.scp"] == keys["reco2dur"] == recordings


@settings(derandomize=True)
@given(st.sets(st.tuples(st.text("a1_-.é", min_size=1, max_size=3), st.text("a1_-", max_size=3))))
def test_ids_stay_distinct_and_sort_by_speaker(clips):
    utterances = {
        key: Utterance(key, speaker, "", Path())
        for speaker, name in sorted(clips)
        for key in (f"{speaker}_{name}", f"{name}1")
    }
    ids = sortable_ids(list(utterances.values()))
    rows = sorted((ids.get(key, key).encode(), x.speaker.encode()) for key, x in utterances.items())
    assert len(dict(rows)) == len(utterances)
    assert [speaker for _, speaker in rows] == sorted(speaker for _, speaker in rows)


def test_ids_change_only_where_they_must():
    def ids(*speakers):
        return sortable_ids([Utterance(f"{x}_a", x, "", Path()) for x in speakers])

    assert ids("s1", "s2") == {}
    assert ids("s1", "s10") == {"s1_a": "s1-a", "s10_a": "s10-a"}


@pytest.mark.parametrize("kind", ["Folders", "PartlySegmented"])
def test_every_set_is_valid_for_kaldi_and_lhotse(corpus, tmp_path, kind):
    from lhotse import validate_recordings_and_supervisions
    from lhotse.kaldi import load_kaldi_data_dir

    folders = [x.parent for x in prepared(tmp_path, corpus, kind).data.rglob("utt2spk")]
    assert len(folders) == 5
    for folder in folders:
        check_as_kaldi_does(folder)
        recordings, supervisions, _ = load_kaldi_data_dir(folder, 16000)
        validate_recordings_and_supervisions(recordings, supervisions)
        ours = read_directory(folder)
        assert [(x.id, x.speaker, x.text) for x in supervisions] == [
            (x.id, x.speaker, x.text) for x in ours
        ]
        assert all(x.duration == pytest.approx(1, abs=0.07) for x in recordings)
        assert all(x.audio is None for x in ours)


def test_the_copies_for_kaldi_hold_sound_that_lhotse_decodes(avsr, corpus, tmp_path):
    from lhotse.kaldi import load_kaldi_data_dir

    layout = prepared(tmp_path, corpus, "PartlySegmented")
    assert avsr("features", "--out", tmp_path, "--kaldi", "--nj", 1).status == 0
    check_as_kaldi_does(folder := tmp_path / "dump/kaldi_data/main/train")
    store = Dump.of(layout, toy.STANDARD, {"audio"}).store
    recordings = load_kaldi_data_dir(folder, 16000)[0]
    assert len(recordings) == len(read_directory(layout.data / "main/train"))
    for each in recordings:
        np.testing.assert_allclose(each.load_audio()[0], store.samples(each.id), atol=1e-4)


@pytest.fixture
def before_and_after(corpus, tmp_path, monkeypatch):
    """The same corpus with the ids that 0.4.0 wrote, and with today's."""
    with monkeypatch.context() as patch:
        patch.setattr("avsr.corpora.writing.sortable_ids", lambda _: {})
        before = prepared(tmp_path / "before", corpus)
    return before, prepared(tmp_path / "after", corpus)


@pytest.mark.parametrize("name", ["babble", "speaker", "white"])
def test_new_ids_leave_the_test_noise_as_it_was(before_and_after, name):
    heard, sources = [], []
    for layout in before_and_after:
        store, talkers = Dump.of(layout, toy.STANDARD, {"audio"}).store, layout.data / "main/dev"
        noise, clips = NoiseChoice(name), read_directory(layout.test_set("main", "unseen"))
        examples = (load_test_example(store, each) for each in clips)
        noisy = (add_test_noise(x, noise.load(store, talkers), 0, 0) for x in examples)
        heard.append([each.arrays["audio"] for each in noisy])
        sources.append(noise.source(talkers))
    assert clips[0].id == "s20-a" and sources[0] == sources[1]
    np.testing.assert_array_equal(*heard)


def test_a_model_that_lists_the_old_ids_is_known_to_have_seen_its_clips(before_and_after, tmp_path):
    before, after = before_and_after
    [split] = Manifest.read(after.data).splits
    (tmp_path / "utt2spk").write_bytes((before.data / "main/train/utt2spk").read_bytes())
    trained = {x.stable_id: x.speaker for x in read_directory(after.data / "main/train")}
    assert check_no_test_overlap(tmp_path, after, split) == TrainingRecord.of(trained)
    (tmp_path / "utt2spk").write_bytes((before.data / "main/test_overlapped/utt2spk").read_bytes())
    with pytest.raises(UserError, match="a test case here"):
        check_no_test_overlap(tmp_path, after, split)
