"""The step, with a prediction before each row and the regimes' weights after it.

It is compiled on first use. It calls `advance` by its address, since a call by name would have the
compiler optimise the whole step again.
"""

from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined
from seenbefore.kernel.density import mixture, quantiles
from seenbefore.kernel.labels.records import bank_of
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Record, Records, record_at, view
from seenbefore.kernel.step import STATE, advance, take_context, take_seasonal_regressors

(_ADVANCE,) = cast(Any, advance).overloads.values()
ADVANCE_ADDRESS: int = _ADVANCE.library.get_pointer_to_function(_ADVANCE.fndesc.llvm_func_name)


class Description(NamedTuple):
    """Where the figures go. Those that are not wanted have room for no rows."""

    advance_address: int
    tails: Records
    mixtures: Records
    """Working space, as (channel, bank)."""
    predictions: Floats
    """(mean then tails, channel, row)."""
    predicted: NDArray[np.int64]
    """Its one item counts those rows. The silence before a row may take several calls."""
    ids: NDArray[np.int64]
    weights: Floats
    """Both are (row, slot of the shown scale), and begin again at the top when they are full."""


def _advance_at(_: Any, code: Any, address: Any, rows: Any, results: Any, first: Any, learning: Any) -> Any:
    result, kinds = _ADVANCE.signature.return_type, _ADVANCE.signature.args

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(arguments[0], convention.get_function_type(result, kinds).as_pointer())
        return convention.call_function(builder, function, result, kinds, arguments[1:])[1]

    return result(types.int64, *kinds), lower


advance_at = intrinsic(_advance_at)


@inlined
def _has_news(state: Record) -> bool:
    """Whether the last call left anything to collect, which the next would empty."""
    return bool(state.labels.waiting or state.labels.change_log_length or state.anomaly.notes.waiting)


@inlined
def _predict(state: Record, description: Description, position: int) -> None:
    channels = view(state.row.channels)
    first, end = mixture.predict(state, description.mixtures)
    for index in range(len(channels)):
        channel, found = channels[index], description.predictions[:, index, position]
        quantiles.summarise(description.mixtures[index, first:end], description.tails, found)
        lowest = -np.inf if channel.is_signed else 0.0
        for at in range(len(found)):  # As for the density, there is none until a channel has varied.
            found[at] = max(found[at] + channel.effect, lowest) if channel.rounding else np.nan


@inlined
def _note_weights(labels: Record, ids: NDArray[np.int64], weights: Floats) -> None:
    scale = view(labels.scales)[labels.shown]
    regimes = view(scale.visits.regimes)
    for slot in range(len(regimes)):
        ids[slot], weights[slot] = regimes[slot].id, view(scale.banks)[bank_of(slot)].weight[slot % WIDTH]


@partial(compiled, allocates=False)
def advance_describing(
    description: Description, address: int, rows: Floats, results: Floats, first: int, learning: bool
) -> int:
    """As `advance`, but it returns once the buffer holds anything, since each call to that empties it."""
    state = record_at(address, STATE)
    for position in range(first, len(rows)):
        if description.predicted[0] == position < description.predictions.shape[-1]:
            take_context(state, rows, position)
            take_seasonal_regressors(state)
            _predict(state, description, position)
            description.predicted[0] += 1
        code = description.advance_address
        reached: int = advance_at(code, address, rows[: position + 1], results, position, learning)
        if reached <= position:
            return reached
        if len(description.ids):
            at = position % len(description.ids)
            _note_weights(state.labels, description.ids[at], description.weights[at])
        if _has_news(state):
            return reached
    return len(rows)
