import pytest

from avsr.corpora import grouped


@pytest.mark.parametrize("count", [0, 3, 7])
def test_results_keep_their_order_whichever_group_ends_first(monkeypatch, count):
    monkeypatch.setattr(grouped, "run_jobs", lambda work, jobs, _: map(work, reversed(jobs)))
    assert grouped.map_grouped("", str, range(count), 3, 2) == list(map(str, range(count)))
