import inspect
import pickle

import numpy as np
import pytest

import seenbefore as sb
from seenbefore.river import AnomalyDetector, DriftDetector
from seenbefore.sklearn import RegimeEstimator


def test_every_name_in_the_stub_loads():
    assert {"Tracker", "InputError", "track"} < set(sb.__all__)
    assert [getattr(sb, name).__name__ for name in sb.__all__] == sb.__all__


def test_pickles_name_the_packages_and_not_their_files():
    tracker = sb.Tracker()
    tracker.update_many(np.arange(20.0))
    made = {"tracker": tracker, "fleet": sb.Fleet(), "alerts": sb.Alerts(), "forecast": tracker.forecast()}
    for package, one in made.items():
        assert f"seenbefore.{package}\n{type(one).__name__}\n".encode() in pickle.dumps(one, 2)


@pytest.mark.parametrize("adapter", [AnomalyDetector, DriftDetector, RegimeEstimator])
def test_the_adapters_take_the_trackers_options(adapter):
    def defaults(kind):
        return [(name, each.default) for name, each in inspect.signature(kind).parameters.items()]

    assert defaults(adapter) == defaults(sb.Tracker)
