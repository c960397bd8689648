"""The benchmark of growth runs, and judges ratios. No time is judged here."""

import os
import re
import sys
from types import SimpleNamespace

import growth
import pytest
from growth_jobs import Job, cost_of_call
from harness import ROOT, SITE, execute
from scale import Cost


@pytest.mark.parametrize(
    ("cost", "status"),
    [
        (lambda times: Cost(0, times, 1e7), 0),
        (lambda times: Cost(0, times**1.1, 1e7), 3),
        (lambda times: Cost(0, times, 1e7 + 1e6 * times), 3),
    ],
)
def test_a_job_may_grow_only_as_it_needs(cost, status, monkeypatch):
    monkeypatch.setattr("goals.missed", [])
    monkeypatch.setattr("growth.SECONDS", 0)
    assert growth.report([Job("a", "1", lambda times: lambda: cost(times), memory=1)]) == status


def test_the_least_of_all_turns_counts_even_where_a_slow_one_would_pass(monkeypatch):
    seconds = {1: [2, 2, 1], 10: [20, 20, 20]}
    monkeypatch.setattr("growth.time", SimpleNamespace(monotonic=lambda: 3 - len(seconds[1])))
    monkeypatch.setattr("growth.SECONDS", 3)
    cells, passes = growth.judged(Job("a", "1", lambda times: lambda: Cost(0, seconds[times].pop(0), 1e7)))
    assert "| 20.0 |" in cells and not passes


@pytest.mark.unsanitized
def test_a_call_shows_its_memory_and_must_be_right(digits):
    assert 0.9 < cost_of_call(digits, lambda _: len(b"a" * 50_000_000), bool).memory / 50e6 < 1.1
    with pytest.raises(AssertionError, match="wrong"):
        cost_of_call(digits, lambda _: 0, bool)


@pytest.mark.full
@pytest.mark.unsanitized
def test_it_prints_a_row_for_each_job():
    paths = {"PYTHONPATH": f"{ROOT}/tests/support:{SITE}"}
    done = execute(sys.executable, ROOT / "tests/bench/growth.py", env=os.environ | paths, status=None)
    assert done.returncode in (0, 3) and len(re.findall(r"(?m)^\| .* \| \d+, \d+ \|", done.stdout)) == 27, (
        done.stderr
    )
