"""The report's rankings, on the streams of the script that reproduces it."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def mean_loss():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "reproduce_report.py"))
    return lambda experiment, method: script["losses"](script[experiment], method, 20).sum(axis=1).mean()


def test_on_20_points_reduce_lies_between_exact_and_the_start_vector(mean_loss):
    exact, reduced = mean_loss("SMALL", "Uniform, exact"), mean_loss("SMALL", "Reduce by density")
    assert exact < reduced < mean_loss("SMALL", "Start vector")


@pytest.mark.slow
def test_on_1000_points_only_reduce_by_weight_beats_the_start_vector(mean_loss):
    start = mean_loss("LARGE", "Start vector")
    assert mean_loss("LARGE", "Reduce by weight") < start - 100
    assert mean_loss("LARGE", "Reduce by density") > start
