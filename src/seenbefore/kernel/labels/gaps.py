"""What times, empty rows and outages mean to every scale."""

import math

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import events, ledger
from seenbefore.kernel.labels.ledger import GAP
from seenbefore.kernel.labels.records import in_use, probability
from seenbefore.kernel.simd.lanes import at_least, lanes, store, where
from seenbefore.kernel.simd.memory import Record, view

_LEAST_KEPT = 1e-12  # No weight may reach zero, which marks an empty lane.


@outlined
def start_timing(labels: Record, row: Record, step: float) -> None:
    scales = view(labels.scales)
    for index in range(len(scales)):
        ledger.start_timing(scales[index].ledger, row, step)


@inlined
def _kept(scale: Record, row: Record, missed: float) -> float:
    """The chance of no change in so many rows, at the rate at which this scale has seen them."""
    return max(math.exp(-missed * (ledger.changes(scale.ledger) + 1) / row.index), _LEAST_KEPT)


@outlined
def pass_empty_row(labels: Record, row: Record, missed: float) -> tuple[int, float]:
    """Count the row to no regime. Gives the id shown, and its probability after `missed` rows unseen."""
    scales = view(labels.scales)
    for index in range(len(scales)):
        ledger.pass_over(scales[index].ledger, row)
    scale = scales[labels.shown]
    book, kept = scale.ledger, _kept(scale, row, missed) if missed else 1.0
    return view(book.regimes)[book.current].id, kept * probability(scale) + (1 - kept) / book.held


@inlined
def _fade(scale: Record, row: Record, missed: float) -> None:
    """After a change that nobody saw, the stream may be in any remembered regime."""
    banks, kept = in_use(scale), _kept(scale, row, missed)
    for index in range(len(banks)):
        bank = banks[index]
        arrival = where(lanes(bank.weight) > 0.0, (1 - kept) / scale.ledger.held if index else 0.0, 0.0)
        staying = kept * lanes(bank.best_path)
        store(bank.weight, kept * lanes(bank.weight) + arrival)
        store(bank.start, where(arrival > staying, row.index, lanes(bank.start)))
        store(bank.best_path, at_least(arrival, staying))
    scale.is_resting = False


@outlined
def resume(labels: Record, row: Record, silence: float, missed: float) -> None:
    """The current row ends an outage."""
    scales = view(labels.scales)
    for index in range(labels.running):
        _fade(scales[index], row, missed)
    book, found = scales[labels.shown].ledger, view(labels.events)[labels.waiting]
    regime = view(book.regimes)[book.current]
    events.event(labels, row, GAP, regime.id, regime.name)
    found.start = row.timing.interrupted
    if row.time == row.time:
        found.elapsed = silence
