"""The kernel's memory for one stream: how large it is, what it starts as, and views of it."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from seenbefore.base.checks import Floats, covariance_root
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_CHANNELS, MAX_TRACKER_BYTES
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.density import gaussians
from seenbefore.kernel.labels import correlations
from seenbefore.kernel.labels import filter as labels
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Layout, Memory, Records
from seenbefore.kernel.step import STATE
from seenbefore.state.options import Options

# Past this, "auto" leaves correlations out: they would need thousands of rows a regime to pay.
_MOST_CORRELATED_CHANNELS = 64
# With this many degrees of freedom a Student-t is a Gaussian, and still has seven exact digits.
_KNOWN_DEGREES = 1e8
_MOST_NARROW_CHANNELS = 4  # Wider rows cannot afford the long order.
_QUEUED_EVENTS = 8
POSTERIORS = "density.banks.gaussians"


def _banks(hypotheses: int) -> int:
    return 1 + -(-hypotheses // WIDTH)


def _form(options: Options, width: int) -> int:
    covariance = options.covariance
    if width == 1 or covariance == "diag":
        return gaussians.DIAGONAL
    if covariance == "auto":
        return gaussians.AUTO if width <= _MOST_CORRELATED_CHANNELS else gaussians.DIAGONAL
    return gaussians.FULL if covariance == "full" or np.ndim(covariance) == 2 else gaussians.DIAGONAL


def _order(options: Options, width: int) -> int:
    if options.lags != "auto":
        return options.lags
    return gaussians.LONG_ORDER if width <= _MOST_NARROW_CHANNELS else gaussians.SHORT_ORDER


def _layout(options: Options, width: int) -> Layout:
    order, slots = _order(options, width), max(options.remember, 1) + 2
    pairs = 0 if _form(options, width) == gaussians.DIAGONAL else width * (width - 1) // 2
    learned = isinstance(options.covariance, str)
    lengths = {
        "row.channels": width,
        "density.banks": _banks(options.remember + 1),
        "labels.banks": _banks(slots),
        "labels.banks.levels.moments": width,
        "labels.banks.levels.correlations.terms": width if pairs and learned else 0,
        "labels.banks.levels.correlations.slopes": pairs if learned else 0,
        "labels.ledger.regimes": slots,
        "labels.ledger.events": _QUEUED_EVENTS,
        "labels.ledger.events.moves": width,
    }
    for path, lags in ((POSTERIORS, order), ("row.spare", 0)):
        lengths[f"{path}.noise"], lengths[f"{path}.noise_slopes"] = width, pairs
        lengths[f"{path}.lags"], lengths[f"{path}.lag_slopes"] = width * lags, width * lags * (lags + 1) // 2
    return Layout(STATE, lengths)


def _known_root(options: Options, width: int) -> Floats | None:
    if isinstance(options.covariance, str):
        return None
    return covariance_root("covariance", np.array(options.covariance), width)


def _set_known(numbers: dict[str, Any], root: Floats) -> None:
    variances = (root**2).sum(axis=1)
    numbers["known"][...] = numbers[f"{POSTERIORS}.known"][...] = True
    numbers["row.channels.known_variance"][:] = variances
    numbers[f"{POSTERIORS}.degrees"][:] = _KNOWN_DEGREES
    numbers[f"{POSTERIORS}.noise.scatter"][:] = _KNOWN_DEGREES * variances[:, None]
    numbers[f"{POSTERIORS}.noise.pivot"][:] = _KNOWN_DEGREES * np.diag(root)[:, None] ** 2
    if (slopes := numbers[f"{POSTERIORS}.noise_slopes.value"]).size:
        slopes[:] = (root / np.diag(root))[np.tril_indices(len(root), -1)][:, None]


def _start_density(numbers: dict[str, Any], options: Options, width: int) -> None:
    for field in ("count", "noise.scatter", "noise.pivot", "lags.pivot"):
        numbers[f"{POSTERIORS}.{field}"][:] = 1
    numbers[f"{POSTERIORS}.degrees"][:] = density.PRIOR_DEGREES
    numbers[f"{POSTERIORS}.order"][:] = _order(options, width)
    numbers[f"{POSTERIORS}.form"][:] = _form(options, width)
    if (root := _known_root(options, width)) is not None:
        _set_known(numbers, root)
    prior = divmod(density.PRIOR, WIDTH)
    numbers[f"{POSTERIORS}.degrees"][prior] = density.PRIOR_DEGREES
    numbers[f"{POSTERIORS}.count"][prior] = density.LONG_HORIZON
    numbers["density.banks.horizon"][:] = density.LONG_HORIZON
    numbers["density.banks.weight"][prior] = numbers["density.banks.entries"][prior] = 1
    numbers["density.capacity"][...] = options.remember
    numbers["density.switch_rate"][...] = 0.01
    numbers["density.outlier_rate"][...] = 0.005


def _start_labels(numbers: dict[str, Any], options: Options) -> None:
    for field in ("rows", "terms.scatter", "terms.pivot"):
        numbers[f"labels.banks.levels.correlations.{field}"][:] = correlations.PRIOR_ROWS
    for field in ("weight", "best_path", "held"):
        numbers[f"labels.banks.{field}"][1, 0] = 1
    numbers["labels.held"][...] = 1
    numbers["labels.banks_in_use"][...] = 2
    numbers["labels.switch_rate"][...] = labels.FIRST_SWITCH_RATE
    numbers["labels.ledger.regimes.id"][1:] = numbers["labels.ledger.regimes.name"][:] = NONE
    numbers["labels.ledger.regimes.visits"][0] = numbers["labels.ledger.next_id"][...] = 1
    numbers["labels.ledger.visit_is_cut"][...] = True
    numbers["labels.ledger.remember"][...] = options.remember
    numbers["timescales.fixed"][...] = 0 if options.timescale == "auto" else options.timescale


@lru_cache(maxsize=4)
def _template(options: Options, width: int) -> tuple[Layout, Memory]:
    if width > MAX_CHANNELS:
        raise InputError(f"a row has {width:,} channels, and the limit is {MAX_CHANNELS}")
    layout = _layout(options, width)
    if layout.size > MAX_TRACKER_BYTES:
        raise InputError(
            f"the tracker would need {layout.size >> 20:,} MB, and may take {MAX_TRACKER_BYTES >> 20:,}; "
            "lower remember or lags, or take covariance='diag'"
        )
    memory = layout.allocate()
    numbers = layout.numbers(memory)
    _start_density(numbers, options, width)
    _start_labels(numbers, options)
    numbers["row.channels.lowest"][:], numbers["row.channels.highest"][:] = np.inf, -np.inf
    if options.switch_rate != "auto":
        for name in ("density", "labels"):
            numbers[f"{name}.switch_rate"][...] = options.switch_rate
            numbers[f"{name}.switch_rate_is_fixed"][...] = True
    return layout, memory


class State:
    def __init__(self, options: Options, width: int) -> None:
        self._options, self.width = options, width
        self.layout, template = _template(options, width)
        self.memory = self.layout.allocate(template)
        self.address: int = self.memory.ctypes.data
        self.root = self.records("")
        self.ledger = self.root["labels"]["ledger"]
        self.waiting = self.ledger["waiting"]
        self.regimes = self.records("labels.ledger.regimes")
        self.events, self.moves = (
            self.records("labels.ledger.events"),
            self.records("labels.ledger.events.moves"),
        )

    @cached_property
    def known_covariance(self) -> Floats | None:
        root = _known_root(self._options, self.width)
        return None if root is None else root @ root.T

    def records(self, path: str) -> Records:
        return self.layout.records(self.memory, path)

    def by_hypothesis(self, path: str, field: str) -> Floats:
        """A field of lanes, with banks and lanes joined into a first axis."""
        return by_hypothesis(self.records(path)[field])

    def rows_in_play(self) -> set[int]:
        """The rows so far that a later event could name."""
        starts = self.records("labels.banks")["start"].astype(int).ravel().tolist()
        starts += [int(self.ledger["visit_start"]), int(self.root["row"]["index"]) - 1]
        near = {start + offset for start in set(starts) for offset in (-1, 0, 1)}
        return near | set(self.regimes["last_seen"].tolist())

    def restart(self) -> None:
        """Forget where the stream is, and keep what it has taught."""
        posteriors, regimes = self.records("density.banks"), self.records("labels.banks")
        posteriors["weight"] = posteriors["entries"] / posteriors["entries"].sum()
        regimes["weight"] = regimes["best_path"] = regimes["held"] / regimes["held"].sum()
        regimes["start"] = self.ledger["visit_start"] = self.root["row"]["index"]
        self.root["density"]["lags_are_stale"] = self.ledger["visit_is_cut"] = True
        self.ledger["visit_is_overdue"] = False


def by_hypothesis(lanes: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.moveaxis(lanes, -1, 1).reshape(len(lanes) * WIDTH, *lanes.shape[1:-1])


def unit_lower(slopes: Floats, size: int) -> Floats:
    """The matrices L of factors whose slopes lie along the last axis. With no slopes, identities."""
    lower = np.tile(np.eye(size), (*slopes.shape[:-1], 1, 1))
    if slopes.shape[-1]:
        lower[(..., *np.tril_indices(size, -1))] = slopes
    return lower


def covariances(spreads: Floats, pivots: Floats, slopes: Floats) -> Floats:
    """Matrices with the given standard deviations, and the correlations of the given factors."""
    roots = unit_lower(slopes, spreads.shape[-1]) * np.sqrt(pivots)[..., None, :]
    roots *= (spreads / np.linalg.norm(roots, axis=-1))[..., None]
    return roots @ roots.mT
