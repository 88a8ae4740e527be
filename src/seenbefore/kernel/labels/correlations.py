"""How the channels move together within each of eight regimes, for labelling.

The scatter of the channels' standardised errors is kept for each alone and as a factor (see `factor`).
The ratio of the two Gaussian densities is what the correlations add to a regime's fit.
"""

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.elementary import empty_product, log_product, times
from seenbefore.kernel.simd.lanes import Lanes, at_least, at_most, lanes, largest, store, where
from seenbefore.kernel.simd.memory import FLAG, LANES, Record, array_of, record, view

PRIOR_ROWS = 3.0
# The part of a channel that the others are never taken to explain. Without it, a duplicated channel
# would favour whichever regime had seen it longest.
_UNEXPLAINED = 0.05
_LEAST_SQUARE = 1e-6

CORRELATIONS = record(
    rows=LANES,
    exceed_chance=LANES,  # One or zero.
    baseline=LANES,
    terms=array_of("terms", record(error=LANES, scatter=LANES, pivot=LANES, residual=LANES, gain=LANES)),
    slopes=factor.SLOPES,
    matter=FLAG,  # They exceed chance in some lane.
)


@inlined
def _pivot(term: Record) -> Lanes:
    return (1 - _UNEXPLAINED) * lanes(term.pivot) + _UNEXPLAINED * lanes(term.scatter)


@inlined
def prepare(correlations: Record, share: float) -> None:
    terms = view(correlations.terms)
    if len(terms) == 0:
        return
    chosen = where(factor.exceeds_chance(terms, share * lanes(correlations.rows)), 1.0, 0.0)
    store(correlations.exceed_chance, chosen)
    correlations.matter = largest(chosen) > 0
    if correlations.matter:
        shrinkage = empty_product()
        for index in range(len(terms)):
            shrinkage = times(shrinkage, _pivot(terms[index]) / lanes(terms[index].scatter))
        store(correlations.baseline, log_product(shrinkage))


@outlined
def score(correlations: Record) -> Lanes:
    terms, saving = view(correlations.terms), lanes(0.0)
    for index in range(len(terms)):
        store(terms[index].residual, lanes(terms[index].error))
    factor.substitute(terms, view(correlations.slopes))
    for index in range(len(terms)):
        error, residual = lanes(terms[index].error), lanes(terms[index].residual)
        saving += error * error / lanes(terms[index].scatter) - residual * residual / _pivot(terms[index])
    gain = lanes(correlations.rows) * saving - lanes(correlations.baseline)
    return where(lanes(correlations.exceed_chance) > 0.0, 0.5 * gain, 0.0)


@inlined
def learn(correlations: Record, weight: Lanes, horizon: float) -> None:
    terms, rows = view(correlations.terms), lanes(correlations.rows)
    keep = at_most((horizon - weight) / rows, 1.0)
    store(correlations.rows, keep * rows + weight)
    for index in range(len(terms)):
        term, error = terms[index], lanes(terms[index].error)
        store(term.residual, error)
        store(term.pivot, lanes(term.pivot) + weight * _LEAST_SQUARE)
        store(term.scatter, keep * (lanes(term.scatter) + weight * _LEAST_SQUARE) + weight * error * error)
    factor.absorb(terms, view(correlations.slopes), weight, keep)


@inlined
def clear(correlations: Record, lane: int) -> None:
    terms, slopes = view(correlations.terms), view(correlations.slopes)
    correlations.rows[lane] = PRIOR_ROWS
    for index in range(len(terms)):
        terms[index].scatter[lane] = terms[index].pivot[lane] = PRIOR_ROWS
    for index in range(len(slopes)):
        slopes[index].value[lane] = 0.0


@inlined
def keep_better(source: Record, source_lane: int, target: Record, lane: int) -> None:
    """Take another lane's correlations if more rows are behind them."""
    if source.rows[source_lane] > target.rows[lane]:
        target.rows[lane] = source.rows[source_lane]
        old, new = view(source.terms), view(target.terms)
        for index in range(len(old)):
            new[index].scatter[lane] = old[index].scatter[source_lane]
            new[index].pivot[lane] = old[index].pivot[source_lane]
        factor.copy_slopes(view(source.slopes), source_lane, view(target.slopes), lane)


@inlined
def squared_gaps(one: Record, lane: int, others: Record) -> Lanes:
    """Wald's statistic for one lane's slopes differing from each of eight others', for one observation."""
    own, terms, slopes, other_slopes = (
        view(one.terms),
        view(others.terms),
        view(one.slopes),
        view(others.slopes),
    )
    own_share, shares, squares = 1 / one.rows[lane], 1.0 / lanes(others.rows), lanes(0.0)
    for row in range(1, len(terms)):
        explained, start = lanes(0.0), factor.row_start(row)
        for column in range(row):
            gap = slopes[start + column].value[lane] - lanes(other_slopes[start + column].value)
            explained += (
                gap * gap * at_most(lanes(terms[column].pivot) * shares, own[column].pivot[lane] * own_share)
            )
        squares += explained / at_least(_pivot(terms[row]) * shares, own[row].pivot[lane] * own_share)
    return squares
