from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from avsr.corpora.custom import settings
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.division import divide
from avsr.corpora.recordings import Recording
from avsr.data.directory import Utterance
from avsr.recipe.experiment import Experiment


def entries(rows, seconds=3):
    """From a source, a speaker and a text for each clip."""
    made = []
    for number, (source, speaker, text) in enumerate(rows):
        video = Path(f"{number}.mp4")
        clip = Clip(video, text, speaker, f"r{source}", seconds * number)
        utterance = Utterance(f"u{number:04}", speaker, text, video)
        made.append(Entry(utterance, clip, Recording(str(video), seconds, True), seconds))
    return made


def sets(partition):
    return [partition.train, partition.dev, [x for test in partition.tests.values() for x in test]]


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.sampled_from(["a", "b", "c", "unknown"]), st.just("x")),
        min_size=6,
        max_size=60,
    )
)
def test_sets_are_filled_and_share_a_recording_only_if_they_say_so(rows):
    made = entries(rows)
    partition = divide(made, (), None, by_text=False)
    source = {each.utterance.id: each.clip.source for each in made}
    assert all(sets(partition))
    assert sorted(x.id for each in sets(partition) for x in each) == sorted(source)
    used = [{source[x.id] for x in each} for each in sets(partition)]
    shared = any(a & b for a, b in combinations(used, 2))
    assert shared == partition.split.shares_recordings == (len(set(source.values())) < 3)
    seen = {each.speaker for each in partition.train + partition.dev}
    assert not seen & {each.speaker for each in partition.tests.get("unseen", ())}


def test_one_recording_is_cut_in_time():
    partition = divide(entries([(0, "unknown", "x")] * 100), (), None, by_text=False)
    train, dev, test = ([each.id for each in members] for members in sets(partition))
    assert (len(train), len(dev), len(test)) == (82, 8, 10)
    assert max(train) < min(dev) <= max(dev) < min(test)


def described(entry, **values):
    return entry._replace(clip=replace(entry.clip, **values))


@pytest.mark.parametrize("dev_source", [0, 1])
def test_own_sets_are_kept_though_they_share_every_recording(dev_source):
    splits = ["test", "test", "dev", "train", "train", "train", "train", "train"]
    made = entries([(dev_source * (split == "dev"), "a", "x") for split in splits])
    made = [described(each, split=split) for each, split in zip(made, splits, strict=True)]
    made[7] = made[7]._replace(recording=made[0].recording)  # a copy of a test clip
    partition = divide(made, (), None, by_text=False)
    numbers = [[int(x.id[1:]) for x in each] for each in sets(partition)]
    assert numbers == [[3, 4, 5, 6], [2], [0, 1]]
    assert partition.split.shares_recordings


def test_a_source_is_one_however_it_is_spelt_and_its_copies_are_cut_together():
    names = "Café.mp4", "cafe\u0301.MKV", "CAFÉ"
    made = [
        described(each, source=names[at % 3], source_start=3 * (at // 3))
        for at, each in enumerate(entries([(0, "unknown", "x")] * 99))
    ]
    partition = divide(made, (), None, by_text=False)
    train, dev, test = ({int(x.id[1:]) // 3 for x in each} for each in sets(partition))
    assert max(train) < min(dev) <= max(dev) < min(test)


def test_an_interview_with_the_unseen_speaker_is_not_trained_on():
    rows = [(n // 2, "guest" if n == 0 else "host", "x") for n in range(20)]
    partition = divide(entries(rows), ["guest"], None, by_text=False)
    assert [each.id for each in partition.tests["unseen"]] == ["u0000"]
    assert "u0001" in {each.id for each in partition.tests["overlapped"]}


def test_an_unseen_speaker_in_every_recording_leaves_the_own_test_set_apart():
    made = entries([(n // 3, "guest" if n % 3 == 0 else "host", "x") for n in range(9)])
    made[-1] = described(made[-1], split="test")
    divided = sets(divide(made, ["guest"], None, by_text=False))
    assert [int(each.id[1:]) for each in divided[2]] == [0, 3, 8]
    assert sorted(int(each.id[1:]) for each in divided[0] + divided[1]) == [1, 2, 4, 5]


def test_every_label_is_trained_and_tested():
    rows = [(n, "unknown", f"w{n % 10}") for n in range(50)]
    train, _, test = sets(divide(entries(rows), (), None, by_text=True))
    assert len({x.text for x in train}) == len({x.text for x in test}) == 10


@pytest.mark.parametrize(
    ("texts", "seconds", "kind"),
    [
        ([f"set {n % 7} at {n % 11}" for n in range(99)], 3, "word"),
        ([f"say w{n}" for n in range(99)], 3, "character"),
        (["你好世界"] * 99, 3, "character"),
        ([f"say w{n}" for n in range(2000)], 40, "sentencepiece"),
    ],
)
def test_tokens_suit_the_text(texts, seconds, kind):
    train = entries([(0, "a", text) for text in texts], seconds)
    assert settings.sentence_settings(train)["tokens"]["kind"] == kind


@pytest.mark.parametrize(("text", "phonemes"), [("bin blue now", True), ("good morning", False)])
def test_the_default_config_keeps_its_phoneme_loss_only_for_known_words(tmp_path, text, phonemes):
    chosen = settings.sentence_settings(entries([(0, "a", text)] * 20))
    (tmp_path / "custom.yaml").write_text(yaml.safe_dump(chosen))
    config = Experiment.named(str(tmp_path / "custom.yaml")).config
    assert config.video == Experiment.named("compact").config.video
    assert any(x.name == "phoneme_ctc" for x in config.model.heads.values()) == phonemes


def test_only_short_repeated_texts_are_labels():
    assert settings.has_labels(["yes", "good night"] * 3)
    assert not settings.has_labels(["yes", "no", "maybe"])
    assert not settings.has_labels(["bin blue at f two now", "set red by a one soon"] * 9)
