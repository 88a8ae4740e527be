"""Tracking that also gives each row's prediction, or each regime's probability."""

from collections.abc import Sequence

from seenbefore.base.checks import Floats
from seenbefore.feeding import Batch
from seenbefore.probabilities import Probabilities


def track(
    batch: Batch, channels: Sequence[str], levels: Sequence[float] | None, wants_probabilities: bool
) -> tuple[dict[str, Floats], dict[int, Floats]]:
    """Gives the predictions and the regimes' probabilities, where they are wanted."""
    if levels is None and not wants_probabilities:
        batch.track()
        return {}, {}
    from seenbefore import forecast

    chances = Probabilities(batch.state, len(batch.rows)) if wants_probabilities else None
    predictions, steps = {}, batch.track_by(1)

    def advance_one(_: int) -> None:
        next(steps)
        if chances is not None:
            chances.note()

    if levels is None:
        for row in range(len(batch.rows)):
            advance_one(row)
    else:
        found = forecast.predict_each(batch.state, batch.rows, levels, advance_one)
        predictions = forecast.named(found, channels, levels)
    return predictions, {} if chances is None else chances.by_id(batch.results)
