"""Tracking that also gives each row's prediction, or each regime's probability."""

from collections.abc import Sequence

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.probabilities import Probabilities


def track(
    batch: Batch, channels: Sequence[str], levels: Sequence[float] | None, wants_probabilities: bool
) -> tuple[dict[str, Floats], dict[int, Floats]]:
    """Gives the predictions and the regimes' probabilities, where they are wanted."""
    if levels is None and not wants_probabilities:
        batch.track()
        return {}, {}
    from seenbefore.forecast import distribution
    from seenbefore.kernel.density.quantiles import tails_of
    from seenbefore.kernel.predictions import ADVANCE_ADDRESS, Description, advance_describing
    from seenbefore.state.memory.prediction import blank_mixtures

    state, count, tails = batch.state, len(batch.rows), tails_of(levels or ())
    predictions = np.empty((1 + len(tails), state.width, 0 if levels is None else count))
    chances = Probabilities(state, count if wants_probabilities else 0)
    description = Description(
        ADVANCE_ADDRESS,
        tails,
        blank_mixtures(state),
        predictions,
        np.zeros(1, np.int64),
        chances.ids,
        chances.weights,
    )

    def step(address: int, rows: Floats, results: Floats, first: int, learning: bool) -> int:
        rows = rows[: chances.end if wants_probabilities else None]
        rows.flags.writeable = False  # Or there would be two kinds of array to compile for.
        reached = advance_describing(description, address, rows, results, first, learning)
        if wants_probabilities and reached == chances.end:
            chances.gather()
        return reached

    batch.track(step)
    return {} if levels is None else distribution.named(predictions, channels, levels), chances.by_id(
        batch.results
    )
