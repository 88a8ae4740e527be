"""A stream's state as the two tiers of the saved format, and back."""

import numpy as np

from seenbefore.state import durable
from seenbefore.state.memory import State
from seenbefore.state.saving import Header


def write(state: State) -> tuple[Header, bytes]:
    """A working tier that `read` would refuse is left out, so that the state opens all the same."""
    learned = state.learned()
    listed, body = durable.encode(learned)
    try:
        state.check(learned)
    except ValueError:
        return {"arrays": listed, "model": None}, body
    return {"arrays": listed, "model": state.fingerprint}, body + state.dump()


def read(state: State, header: Header, body: bytes, names: int) -> None:
    """Fill a new state: exactly if this model saved it, and otherwise from what it had learned."""
    learned, end = durable.decode(header["arrays"], body)
    durable.check(learned, state.shape.options, state.width, names)
    if header.get("model") == state.fingerprint:
        state.restore(body[end:])
    else:
        with np.errstate(all="ignore"):  # Damage shows when the result is checked.
            state.rebuild(learned)
    state.check(learned)
