"""A scatter matrix kept as L D L', on lanes.

`terms` has a record for each variable, with D in `pivot`. `slopes` has the rows of L below the
diagonal, one after another. A vector goes in through each term's `residual`.
"""

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.elementary import empty_product, log_product, over, times
from seenbefore.kernel.simd.fields import FINITE, Field
from seenbefore.kernel.simd.lanes import Lanes, Mask, at_most, lanes, store, where
from seenbefore.kernel.simd.memory import LANES, Records, array_of, record

SLOPES = array_of("slopes", record(value=Field(LANES, FINITE)))

# Scatter that a correlation must explain, in units of what a useless one does on average.
_CORRELATION_BAR = 2.5
# A correlation that needs more rows than this to show is too slight to repay its cost.
_MOST_ROWS = 500.0
# A vector at this squared distance, in units of the matrix, leaves no right digit in the slopes.
FARTHEST = 1e30


@inlined
def row_start(row: int) -> int:
    """Where a row of L begins in `slopes`."""
    return row * (row - 1) >> 1


@inlined
def substitute(terms: Records, slopes: Records) -> None:
    """Leave in each residual what the earlier variables do not explain."""
    for row in range(1, len(terms)):
        residual, start = lanes(terms[row].residual), row_start(row)
        for column in range(row):
            residual -= lanes(slopes[start + column].value) * lanes(terms[column].residual)
        store(terms[row].residual, residual)


@inlined
def absorb_row(terms: Records, slopes: Records, row: int, residual: Lanes) -> Lanes:
    """Update one row of L, given the earlier variables' residuals and gains. Returns its own residual."""
    start = row_start(row)
    for column in range(row):
        slope = lanes(slopes[start + column].value)
        residual -= slope * lanes(terms[column].residual)
        store(slopes[start + column].value, slope + lanes(terms[column].gain) * residual)
    return residual


@inlined
def absorb(terms: Records, slopes: Records, weight: Lanes, keep: Lanes) -> Lanes:
    """Turn the matrix S into keep S + weight v v' (Gill, Golub, Murray and Saunders, method C1).

    Returns one in the lanes that a vector past `FARTHEST` has spoiled, and zero in the others.
    """
    least = weight * (1 / FARTHEST)
    for row in range(len(terms)):
        term = terms[row]
        residual = absorb_row(terms, slopes, row, lanes(term.residual))
        kept = keep * lanes(term.pivot)
        pivot = kept + weight * residual * residual
        share = weight / pivot
        store(term.residual, residual)
        store(term.gain, share * residual)
        store(term.pivot, pivot)
        weight = share * kept
    return where(weight > least, 0.0, where(least > 0.0, 1.0, 0.0))


@inlined
def clear_slopes(slopes: Records, chosen: Mask) -> None:
    for index in range(len(slopes)):
        store(slopes[index].value, where(chosen, 0.0, lanes(slopes[index].value)))


@inlined
def detach(terms: Records, slopes: Records, variable: int) -> None:
    """Make the factor that of the other variables' marginal."""
    for row in range(len(terms)):
        store(terms[row].residual, 0.0)
        if row > variable:
            slope = slopes[row_start(row) + variable].value
            store(terms[row].residual, lanes(slope))
            store(slope, 0.0)
    absorb(terms, slopes, lanes(terms[variable].pivot), lanes(1.0))


@inlined
def rescale(terms: Records, slopes: Records) -> None:
    """Multiply each variable by its `gain`, which keeps the correlations."""
    for row in range(len(terms)):
        gain, start = lanes(terms[row].gain), row_start(row)
        store(terms[row].pivot, lanes(terms[row].pivot) * gain * gain)
        for column in range(row):
            slope = slopes[start + column].value
            store(slope, lanes(slope) * gain / lanes(terms[column].gain))


@inlined
def exceeds_chance(terms: Records, rows: Lanes) -> Mask:
    """Bartlett's test that the variables are correlated, given each one's own `scatter`."""
    alone, together = empty_product(), empty_product()
    for row in range(len(terms)):
        alone, together = times(alone, lanes(terms[row].scatter)), times(together, lanes(terms[row].pivot))
    evidence = (at_most(rows, _MOST_ROWS + len(terms)) - len(terms) / 3) * log_product(over(alone, together))
    return evidence > _CORRELATION_BAR * (row_start(len(terms)) + 1)


@inlined
def copy_slopes(source: Records, source_lane: int, target: Records, lane: int) -> None:
    for index in range(len(source)):
        target[index].value[lane] = source[index].value[source_lane]
