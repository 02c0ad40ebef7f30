"""That the benchmark runs and reports. How long things take is not tested."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools.benchmarks import table
from tools.benchmarks.bench import Bench
from tools.benchmarks.jobs import JOBS
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import CommandError, Timing, python

ROOT = Path(__file__).parents[1]


def benchmark(*arguments, cwd):
    command = [ROOT / "tools/benchmark.sh", *map(str, arguments)]
    env = os.environ | {"PYTHON": sys.executable}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def test_a_job_gives_rows_and_puts_them_in_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- benchmark -->\nold\n<!-- /benchmark -->\nAfter\n")
    result = benchmark("scoring", "--small", "--json", "--update", page.name, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    score, *_ = rows = json.loads(result.stdout)
    assert (score["job"], score["beside"]["name"]) == ("`avsr score`", "jiwer and sacrebleu")
    assert score["ratio"] == score["cpu"] / score["beside"]["cpu"]
    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("After\n") and "\nold\n" not in text
    assert text.count("| 250 utterances |") == len(rows)
    assert list(tmp_path.iterdir()) == [page]


@pytest.mark.parametrize("arguments", ["scorng", "--peer x", "--corpus nowhere", "--update x.md"])
def test_a_mistake_is_refused_before_any_job(arguments, tmp_path):
    result = benchmark(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 2 and arguments.split()[0] in result.stderr.splitlines()[-1]


def test_a_peer_is_given_the_case_and_reports_its_own_time(tmp_path):
    command = """sh -c 'echo noise; echo "Other $2"; echo 3 4' sh"""
    bench = Bench(tmp_path, 0, None, {"lipnet": command}, "", 1, True)
    assert bench.peer("lipnet", "train", 8) == Reference("Other 8", Timing(3, 4))
    assert bench.peer("mstcn") is None


def test_a_row_says_which_is_faster():
    peer = Reference("peer", Timing(5, 8))
    assert str(Row("a", "b", Timing(1, 2), peer)).endswith("| peer | 8.00 | 4.0x faster |")
    assert str(Row("a", "b", Timing(9, 12), peer)).endswith("| 1.5x slower |")


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(CommandError, match="the cause"):
        python("raise SystemExit('the ' + 'cause')")


def test_the_manual_has_a_place_for_the_table_and_names_every_job():
    page = ROOT / "docs/performance.md"
    assert table.has_a_table(page)
    assert ", ".join(f"`{job}`" for job in JOBS) in page.read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("job", sorted(set(JOBS) - {"recipe", "scoring"}))
def test_each_job_runs_on_its_small_input(job, tmp_path):
    result = benchmark(job, "--small", "--json", cwd=tmp_path)
    assert result.returncode == 0 and json.loads(result.stdout), result.stderr
