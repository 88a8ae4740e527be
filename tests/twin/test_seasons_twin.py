"""The compiled seasons and inputs, through `Tracker`, against their twins."""

import numpy as np
import pytest

import seenbefore as sb
from twin.density import DensityTwin
from twin.inputs import InputTwin
from twin.seasons import SeasonTwin


@pytest.mark.slow
@pytest.mark.parametrize(("short", "slot", "lags"), [(12, 1, "auto"), (12, 1, 1), (192, 2, 3)])
def test_the_density_takes_the_seasonal_regressor(short, slot, lags):
    generator, rows = np.random.default_rng(short), np.arange(1200)
    values = 4 * np.sin(2 * np.pi * rows / short) + 3 * (rows // short % 2) + generator.normal(size=1200)
    values[[400, 401, 655]], values[500] = np.nan, 30
    tracker = sb.Tracker(season=[short, 2 * short], lags=lags)
    density, seasons = DensityTwin(1, lags=lags), SeasonTwin(short, 2 * short, slot)
    for row, value in enumerate(values):
        found, had_regressor = tracker.update(value).log_density, seasons.has_regressor
        expected = pytest.approx(seasons.expected(row), nan_ok=True)
        assert tracker.stream.state["row.channels.seasonal"][0] == expected, f"row {row}"
        density.take_seasonal_regressors([seasons.regressor(row)])
        assert found == pytest.approx(density.update(value), abs=1e-5, nan_ok=True), f"row {row}"
        seasons.move_on(row, value, density.channels[0].breadth, density.trusts_row)
        if seasons.has_regressor != had_regressor:
            density.exchange_regressor(0)
    assert seasons.has_regressor and len(seasons.misses) > 400


@pytest.mark.parametrize("width", [1, 9])
def test_inputs_have_the_effect_of_least_squares(width):
    generator = np.random.default_rng(width)
    causes = generator.normal(size=(500, 2)) + generator.normal(0, 3, (10, 2)).repeat(50, axis=0)
    values = causes @ generator.normal(0, 3, (2, width)) + generator.normal(size=(500, width))
    values[1:, -1] += 2 * causes[:-1, 0]
    values[300:] += 15
    values[[100, 200], -1] = causes[150, 0] = np.nan
    tracker, twin = sb.Tracker(inputs=["x0", "x1"]), InputTwin(2)
    # The first rows are fewer than the regressors, which magnifies rounding.
    for cause, row in zip(causes, values, strict=True):
        tracker.update([*cause, *row])
        state = tracker.stream.state
        noise = state["inputs.responses.noise"].ravel()[width - 1]
        assert state["row.channels.effect"][-1] == pytest.approx(twin.update(cause, row[-1], noise), abs=0.05)
    assert np.count_nonzero(twin.coefficients) > 2
