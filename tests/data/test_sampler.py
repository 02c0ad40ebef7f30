import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.data.sampler import BatchPlan, BucketBatchSampler

LENGTHS = st.lists(st.integers(1, 700), max_size=80).map(lambda each: np.array(each, int))
BUDGETS = st.none() | st.integers(1, 2000)


def plans(frames, epoch=0, done=0, **options):
    sampler = BucketBatchSampler(frames, **{"batch_size": 4, "seed": 0} | options)
    sampler.start(epoch, done)
    assert len(list(sampler)) == len(sampler)
    return list(sampler)


@given(st.integers(0, 60), st.integers(1, 20), st.integers(0, 9), st.integers(0, 9))
def test_without_a_budget_a_seeded_order_is_cut_evenly(clips, size, seed, epoch):
    order = np.random.default_rng([seed, epoch]).permutation(clips)
    parts = np.array_split(order, -(-clips // size)) if clips else []
    expected = [BatchPlan((seed, epoch, at), part.tolist()) for at, part in enumerate(parts, 1)]
    assert plans(np.arange(clips), epoch, batch_size=size, seed=seed) == expected


@given(LENGTHS, BUDGETS, st.none() | st.integers(1, 700))
def test_every_clip_within_the_limit_comes_once_and_batches_keep_to_the_budget(
    frames, budget, limit
):
    for epoch, longest in enumerate([limit, None]):
        batches = [x.clips for x in plans(frames, epoch, budget=budget, limits=[limit])]
        allowed = [clip for clip, length in enumerate(frames) if length <= (longest or length)]
        assert sorted(clip for batch in batches for clip in batch) == allowed
        for batch in batches if budget else ():
            assert len(batch) == 1 or len(batch) * frames[batch].max() <= budget


@settings(max_examples=50)
@given(LENGTHS, BUDGETS, st.integers(1, 9), st.integers(0, 9))
def test_ranks_share_the_batches_that_are_left_and_take_as_many_steps(frames, budget, ranks, done):
    whole = plans(frames, budget=budget)
    done = min(done, len(whole))
    shards = [plans(frames, 0, done, budget=budget, rank=x, ranks=ranks) for x in range(ranks)]
    in_turn = [plan for step in zip(*shards, strict=True) for plan in step]
    assert [plan for plan in in_turn if not plan.filler] == whole[done:]
    assert sum(plan.filler for plan in in_turn) < ranks and all(plan.clips for plan in in_turn)


def test_budgeted_batches_are_full_little_padded_and_new_each_epoch():
    frames = np.random.default_rng(0).lognormal(4.8, 0.7, 20_000).clip(12, 600).astype(int)
    first, second = ([x.clips for x in plans(frames, epoch, budget=1600)] for epoch in (0, 1))
    longest = np.array([frames[batch].max() for batch in first])
    padded = longest @ [len(batch) for batch in first]
    assert frames.sum() > 0.95 * padded and padded > 0.85 * 1600 * len(first)
    assert abs(np.corrcoef(longest, np.arange(len(first)))[0, 1]) < 0.1
    assert len({*map(frozenset, first)} & {*map(frozenset, second)}) < 0.02 * len(first)


@pytest.mark.parametrize(("settle", "expected"), [(0, []), (0.3, [7, 8, 9]), (1, [*range(10)])])
def test_the_last_epochs_settle(settle, expected):
    plans, settling = BucketBatchSampler(np.ones(3), 2, 0, limits=[None] * 10, settle=settle), []
    for epoch in range(10):
        plans.start(epoch)
        settling += [epoch] * all(plan.settling for plan in plans)
    assert settling == expected


@given(st.integers(1, 30), st.integers(1, 8), st.integers(1, 4), st.integers(0, 2))
def test_ranks_that_split_batches_share_out_the_clips_of_each(clips, size, ranks, done):
    def plans(**options):
        sampler = BucketBatchSampler(np.full(clips, 9), size, 0, **options)
        sampler.start(1, min(done, sampler.batches(1)))
        assert len(sampler) == len(list(sampler))
        return list(sampler)

    by_rank = [plans(rank=rank, ranks=ranks, split_batches=True) for rank in range(ranks)]
    for whole, *parts in zip(plans(), *by_rank, strict=True):
        assert sorted(x for part in parts if not part.filler for x in part.clips) == sorted(
            whole.clips
        )
        assert [(x.seed, x.part) for x in parts] == [(whole.seed, rank) for rank in range(ranks)]
        assert all(part.clips for part in parts)
