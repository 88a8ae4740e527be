"""A stream's state as the two tiers of the saved format, and back."""

import logging

import numpy as np

from seenbefore.state import durable
from seenbefore.state.durable import Learned
from seenbefore.state.envelope import Header
from seenbefore.state.memory import State

_LOG = logging.getLogger("seenbefore")


def write(state: State) -> tuple[Header, bytes]:
    listed, body = durable.encode(state.learned())
    return {"arrays": listed, "model": state.model}, body + state.dump()


def has_seasons(header: Header) -> bool:
    return any(name in durable.SEASONAL_ARRAYS for name, _, _ in header["arrays"])


def read(state: State, header: Header, body: bytes, names: int) -> None:
    """Fill a new state: exactly if this model saved it, and otherwise from what it had learned."""
    learned, end = durable.decode(header["arrays"], body)
    durable.check(learned, state.shape.options, state.width, names)
    state.examples = {name: learned[name].copy() for name in durable.EXAMPLE_ARRAYS if name in learned}
    if header.get("model") == state.model and _restores(state, body[end:], learned):
        return
    with np.errstate(all="ignore"):  # Damage shows when the result is checked.
        state.rebuild(learned)
    state.check(learned)


def _restores(state: State, dump: bytes, learned: Learned) -> bool:
    """A working tier that cannot be used must not cost the user what was learned."""
    try:
        state.restore(dump)
        state.check(learned)
    except ValueError as error:
        _LOG.warning("seenbefore: the state is rebuilt from what it had learned, because %s", error)
        return False
    return True
