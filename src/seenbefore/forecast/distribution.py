"""The predictive distribution of a row to come: Student-t mixtures, and tables for seasonal channels."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats, as_floats, check_choice
from seenbefore._utils.errors import InputError
from seenbefore.forecast import marginals, mixture, paths
from seenbefore.forecast.marginals import Support
from seenbefore.io import alignment
from seenbefore.io import rows as inputs
from seenbefore.io.channels import Channels
from seenbefore.io.times.future import as_times
from seenbefore.io.times.reading import Kind
from seenbefore.kernel.step import TIME
from seenbefore.state.memory.prediction import Components

_OUTCOMES = 1000


class Forecast:
    """The distribution of the single row `steps` ahead. A channel that has not varied keeps its value.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> tracker = sb.Tracker()
        >>> run = tracker.update_many(watts)
        >>> forecast = tracker.forecast(steps=3)
        >>> forecast.quantile(0.5).round()
        array([5.])
        >>> forecast.log_density([5]) > forecast.log_density([60])
        True
    """

    def __init__(
        self,
        components: Components,
        steps: int,
        channels: Channels,
        support: Support,
        tables: dict[int, Floats],
    ) -> None:
        """A channel that has one of the `tables` follows that, independently of the others."""
        self.steps = steps
        self._components, self._channels, self._support, self._tables = components, channels, support, tables

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_support" not in state:  # Pickled by version 0.1.0 or 0.2.0.
            highest = np.full(state["_components"].locations.shape[1], np.inf)
            support = Support(state.pop("_lowest", -highest), highest, np.zeros(len(highest), bool))
            state |= {"_support": support, "_tables": {}}
        self.__dict__.update(state)

    @cached_property
    def _outcomes(self) -> dict[int, Floats]:
        """Equally likely ones, for each table."""
        levels, (lowest, highest, _) = (np.arange(_OUTCOMES) + 0.5) / _OUTCOMES, self._support
        return {
            at: marginals.at_levels(one, levels).clip(lowest[at], highest[at])
            for at, one in self._tables.items()
        }

    def __repr__(self) -> str:
        return f"<Forecast {self.steps} ahead: mean {self.mean}, spread {np.sqrt(np.diag(self.covariance))}>"

    @cached_property
    def mean(self) -> Floats:
        weights, locations = self._components.weights, self._components.locations
        # Measured from one component, so that a constant comes back exactly.
        found = locations[0] + weights @ (locations - locations[0])
        found[list(self._tables)] = [table[0] for table in self._tables.values()]
        return np.asarray(found.clip(self._support.lowest, self._support.highest))

    @cached_property
    def covariance(self) -> Floats:
        weights, degrees, locations, scales, _ = self._components
        offsets = locations - locations[0] - weights @ (locations - locations[0])
        found = np.tensordot(weights * degrees / (degrees - 2), scales, 1) + (offsets.T * weights) @ offsets
        for channel, outcomes in self._outcomes.items():
            found[channel] = found[:, channel] = 0
            found[channel, channel] = outcomes.var()
        return np.asarray(found)

    def log_density(self, rows: Any) -> Any:
        """At one row, or at each of many, on the channels that are present."""
        dicts = isinstance(rows, list | tuple) and len(rows) > 0 and isinstance(rows[0], Mapping)
        flat = np.ndim(rows) == 1 and len(self.mean) == 1 and len(rows) != 1
        many, known = dicts or flat or np.ndim(rows) == 2, self._channels
        read = (
            inputs.read_rows(rows, None, None, known, is_stream=False)
            if many
            else inputs.read_row(rows, None, known)
        )
        values = alignment.accepted(read, known, False)[0].values
        scored = ~np.isnan(values) & (np.diagonal(self._components.scales[0]) > 0)
        result = np.where(scored.any(axis=1), 0, np.nan)
        for channel, outcomes in self._outcomes.items():
            narrowest = np.sqrt(self._components.scales[:, channel, channel].min())
            least, is_scored = 0.3 * self._support.is_whole[channel] + 1e-3 * narrowest, scored[:, channel]
            result[is_scored] += _log_kernel_density(outcomes, values[is_scored, channel], least)
            scored[:, channel] = False
        patterns, which = np.unique(scored, axis=0, return_inverse=True)
        for index, present in enumerate(patterns):
            if present.any():
                chosen = which.ravel() == index
                result[chosen] += _log_density(self._components, values[chosen], present)
        return result if many else float(result[0])

    def quantile(self, level: ArrayLike) -> Floats:
        """Each channel's quantile. Several levels give a row for each.

        They keep to whole numbers, to zero and to a cap, where the channel has.
        """
        found = mixture.summarised(self._components, levels := checked_levels(level))[1:]
        for channel, table in self._tables.items():
            found[:, channel] = marginals.at_levels(table, levels)
        return self._support.respected(found).reshape(*np.shape(level), len(self.mean))

    def sample(self, size: int | None = None, seed: int | np.random.Generator | None = None) -> Floats:
        """One row, or `size` of them."""
        weights, degrees, locations, scales, joint = self._components
        generator = np.random.default_rng(seed)
        which = generator.choice(len(weights), 1 if size is None else size, p=weights)
        rows = np.empty((len(which), len(self.mean)))
        for index in np.unique(which):
            count, spreads = np.count_nonzero(which == index), np.sqrt(np.diag(scales[index]))
            units = np.where(spreads > 0, spreads, 1)
            correlations = scales[index] / units / units[:, None]
            normal = generator.multivariate_normal(np.zeros(len(units)), correlations, count, method="eigh")
            squares = generator.chisquare(degrees[index], (count, 1 if joint[index] else len(units)))
            rows[which == index] = locations[index] + spreads * normal * np.sqrt(degrees[index] / squares)
        for channel, outcomes in self._outcomes.items():
            rows[:, channel] = generator.choice(outcomes, len(rows))
        return rows[0] if size is None else rows


def checked_levels(levels: ArrayLike) -> list[float]:
    array = as_floats("a quantile's level", levels).ravel()
    if not ((array > 0) & (array < 1)).all():
        raise InputError(f"a quantile's level must lie strictly between 0 and 1, not {array.tolist()}")
    return list(array.tolist())


def _log_student(squares: Floats, degrees: float, width: int) -> Floats:
    """The standard density in `width` dimensions, at a squared distance."""
    constant = math.lgamma((degrees + width) / 2) - math.lgamma(degrees / 2)
    return (
        constant - (width * math.log(degrees * math.pi) + (degrees + width) * np.log1p(squares / degrees)) / 2
    )


def _log_kernel_density(outcomes: Floats, values: Floats, least: float) -> Floats:
    width, result = max(outcomes.std() / 5, least), np.full(len(values), -np.inf)
    for outcome in outcomes[2::5]:
        with np.errstate(over="ignore"):
            result = np.logaddexp(result, _log_student(((values - outcome) / width) ** 2, 4, 1))
    return np.asarray(result - math.log(width * len(outcomes[2::5])))


def _log_density(components: Components, values: Floats, present: NDArray[np.bool_]) -> Floats:
    result = np.full(len(values), -np.inf)
    for weight, degrees, location, scale, joint in zip(*components, strict=True):
        root = np.linalg.cholesky(scale[np.ix_(present, present)])
        with np.errstate(over="ignore"):
            squares = np.linalg.solve(root, (values - location)[:, present].T) ** 2
        if joint:
            fit = _log_student(squares.sum(axis=0), degrees, len(root))
        else:
            fit = _log_student(squares, degrees, 1).sum(axis=0)
        result = np.logaddexp(result, math.log(weight) + fit - np.log(np.diag(root)).sum())
    return result


def one_row(future: paths.Future, columns: Channels) -> Forecast:
    """That of the last row of a future."""
    tables = {channel: table[:, -1].copy() for channel, table in paths.tables(future).items()}
    support = paths.support(future.state)
    return Forecast(paths.components(future), len(future.rows), columns.without_inputs(), support, tables)


def frame(
    future: paths.Future, channels: Sequence[str], levels: Sequence[float], kind: Kind, backend: str | None
) -> Any:
    """Every row of a future, with its time or else its number."""
    from seenbefore.io import frames  # Narwhals takes a while to import.

    check_choice("backend", backend, (None, "polars", "pandas", "pyarrow"))
    if np.isnan(future.step):
        times = as_times(future.state.rows + np.arange(len(future.rows)), Kind.NONE)
    else:
        times = as_times(future.rows[:, future.state.shape.columns + TIME], kind)
    columns = named(paths.path(future, levels), channels, levels)
    return frames.with_times(times.alias("time"), columns, backend).to_native()


def named(found: Floats, channels: Sequence[str], levels: Sequence[float]) -> dict[str, Floats]:
    """(mean then levels, channel, row) as columns such as `price_mean` and `price_q0.01`."""
    return {
        f"{channel}_{suffix}": found[position, index]
        for index, channel in enumerate(channels)
        for position, suffix in enumerate(["mean", *(f"q{level}" for level in levels)])
    }
