"""The density switches at a constant rate. The labels know when visits end, and move its weights to suit."""

from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.forecast.durations import Chain
from seenbefore.state import parts
from seenbefore.state.memory import State, labeller

_LEAST_VISITS = 3
# The labels confirm a change about this many blocks late, so until then the density knows better.
_DELAY_BLOCKS = 3
# A regime that no component stands for must not lend its weight to a far one.
_LEAST_MASS = 1e-6


class Visiting(NamedTuple):
    chain: Chain
    step: float
    """From one row to the next, in the chain's unit."""
    delay: int
    trust: float
    members: Floats
    """By part and state of the chain, one where the part is that state's."""
    means: Floats
    variances: Floats
    """By part and channel."""

    def reweighted(self, weights: Floats, steps: Floats, locations: Floats, variances: Floats) -> Floats:
        """`weights` is by step and component, and the components' moments are by channel too."""
        spreads = np.maximum(variances[:, :, None] + self.variances, 1e-280)
        with np.errstate(over="ignore"):
            squares = np.minimum((locations[:, :, None] - self.means) ** 2 / spreads, 1e280)
        fits = -0.5 * (squares + np.log(spreads)).sum(axis=-1)
        belonging = np.exp(fits - fits.max(axis=-1, keepdims=True)) @ self.members
        belonging /= belonging.sum(axis=-1, keepdims=True)
        staying, wanted = self.chain.occupancy(steps * self.step)
        wanted[:, self.chain.current] += staying
        masses = (weights[..., None] * belonging).sum(axis=1)
        moved = weights * np.vecdot(belonging, ((wanted + _LEAST_MASS) / (masses + _LEAST_MASS))[:, None])
        trust = self.trust * np.minimum((steps[:, None] - 1) / self.delay, 1)
        return np.asarray((1 - trust) * weights + trust * moved / moved.sum(axis=1, keepdims=True))


def of(state: State, step: float) -> Visiting | None:
    """None until the current regime has had a few visits. `step` is NaN where rows have no times."""
    if len(set(state.ids().values())) < 2:
        return None
    in_time = state.is_timed and step > 0
    chain, learned = Chain.of(state, in_time=in_time), state.regimes()
    if (visits := chain.lengths[chain.current].visits) < _LEAST_VISITS:
        return None
    groups = parts.visited_as(learned["regimes.id"], learned["regimes.name"])
    return Visiting(
        chain,
        step if in_time else 1.0,
        _DELAY_BLOCKS * state.scales[state.shown].size,
        # By Laplace's rule, the chance that this visit is like the others at all.
        labeller.probability_among_remembered(state) * (visits + 1) / (visits + 2),
        (groups[:, None] == chain.ids) * 1.0,
        np.where(learned["regimes.counts"] > 0, learned["regimes.means"], np.nan_to_num(state.latest())),
        learned["regimes.variances"],
    )
