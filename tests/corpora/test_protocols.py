from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.corpora.grid.corpus import Grid
from avsr.corpora.grid.naming import SPEAKERS
from avsr.corpora.protocols import HoldOut, draw_groups
from tests.corpora.builders import utterances

COMPLETE = dict.fromkeys(SPEAKERS, 1000)
copies = st.dictionaries(st.sampled_from(["s1", "s2", "s3", "s20"]), st.integers(4, 90), min_size=1)


def ids(members):
    return {each.id for each in members}


def speakers(members):
    return {each.speaker for each in members}


@given(copies)
def test_each_clip_is_in_exactly_one_set_whatever_the_order(counts):
    clips = utterances(**counts)
    (partition,) = Grid().partition(clips, HoldOut())
    sets = [partition.train, partition.dev, *partition.tests.values()]
    assert all(sets)
    assert sorted(each.id for members in sets for each in members) == sorted(ids(clips))
    assert not speakers(partition.tests.get("unseen", [])) & speakers(sets[0] + sets[1] + sets[-1])
    assert ("unseen" in partition.tests) == (len(counts) > 1)
    assert not partition.split.comparable
    (again,) = Grid().partition(clips[::-1], HoldOut())
    assert (ids(again.train), ids(again.dev)) == (ids(partition.train), ids(partition.dev))


@given(st.integers(4, 400))
def test_a_new_clip_moves_at_most_one_other_in_or_out_of_the_test_set(count):
    clips = utterances(s1=count + 1)
    (before,), (after,) = (Grid().partition(each, HoldOut()) for each in (clips[:-1], clips))
    moved = ids(before.tests["overlapped"]) ^ ids(after.tests["overlapped"])
    assert len(moved - {clips[-1].id}) <= 1
    assert len((ids(before.dev) ^ ids(after.dev)) - {clips[-1].id}) <= 2


@pytest.mark.parametrize(
    ("counts", "unseen"),
    [
        ({"s1": 20, "s2": 20, "s3": 50}, {"s1", "s2"}),
        ({"s1": 100, "s2": 9, "s3": 5}, {"s2"}),
        ({"s1": 20, "s2": 20}, {"s2"}),
        ({"s1": 100, "s3": 9, "s4": 7}, {"s4"}),
    ],
)
def test_default_unseen_speakers_leave_enough_to_train_on(counts, unseen):
    (partition,) = Grid().partition(utterances(**counts), HoldOut())
    assert speakers(partition.tests["unseen"]) == unseen
    assert f"Unseen speakers: {', '.join(sorted(unseen))}." in partition.split.note


@pytest.mark.parametrize(("clips", "test", "dev"), [(8, 2, 3), (40, 10, 8), (1000, 255, 30)])
def test_one_speaker_gives_the_overlapped_protocol_alone(clips, test, dev):
    (partition,) = Grid().partition(utterances(s1=clips), HoldOut())
    assert partition.split.protocols == ["overlapped"]
    assert "only one speaker" in partition.split.note
    assert (len(partition.tests["overlapped"]), len(partition.dev)) == (test, dev)


def test_a_copy_that_lacks_a_few_clips_has_both_published_protocols():
    unseen, overlapped = Grid().partition(utterances(**COMPLETE | {"s8": 970}), HoldOut())
    assert speakers(unseen.tests["unseen"]) == {"s1", "s2", "s20", "s22"}
    assert (len(unseen.train), len(unseen.dev), unseen.split.comparable) == (28_470, 500, True)
    per_speaker = Counter(each.speaker for each in overlapped.tests["overlapped"])
    assert per_speaker == dict.fromkeys(SPEAKERS, 255)
    assert not overlapped.split.comparable


def test_other_speakers_or_another_list_are_not_comparable():
    clips = utterances(**COMPLETE)
    hold_out = HoldOut(("s2", "s3"), Path("mine.txt"), frozenset(ids(clips[::4])))
    unseen, overlapped = Grid().partition(clips, hold_out)
    assert speakers(unseen.tests["unseen"]) == {"s2", "s3"}
    assert overlapped.tests["overlapped"] == clips[::4]
    assert not unseen.split.comparable and not overlapped.split.comparable


@pytest.mark.parametrize("lack", [{"s8": 0}, {"s8": 800}])
def test_a_copy_that_lacks_more_is_partial(lack):
    (partition,) = Grid().partition(utterances(**COMPLETE | lack), HoldOut())
    assert (partition.split.name, partition.split.comparable) == ("partial", False)


def test_a_published_list_that_the_copy_hardly_matches_is_not_comparable(real_data):
    path = real_data / "grid/splits/vipl_overlapped.txt"
    hold_out = HoldOut((), path, Grid().read_test_list(path))
    _, overlapped = Grid().partition(utterances(**COMPLETE), hold_out)
    assert not overlapped.split.comparable
    assert "too many are missing" in overlapped.split.note


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.text("abc", max_size=3), st.integers(1, 5), min_size=2), st.integers(1, 20)
)
def test_groups_are_drawn_until_there_are_enough_clips(sizes, count):
    drawn = draw_groups(sizes, count, "dev")
    clips = sum(sizes[name] for name in drawn)
    assert min(count, sum(sizes.values())) <= clips < count + max(sizes.values())
    assert drawn == draw_groups(dict(reversed(sizes.items())), count, "dev")
    assert drawn <= draw_groups(sizes, count + 1, "dev")
    assert 0 < len(draw_groups(sizes, count, "dev", leave_one=True, at_most=count)) < len(sizes)


def test_each_stratum_contributes_in_proportion():
    strata = {f"{label}{n}": label for label, size in (("a", 30), ("b", 10)) for n in range(size)}
    drawn = draw_groups(dict.fromkeys(strata, 1), 8, "test", strata=strata)
    assert sorted(strata[name] for name in drawn) == list("aaaaaabb")
