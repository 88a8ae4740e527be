"""A stream's state as the two tiers of the saved format, and the forms in which it waits between uses."""

import io
import logging
from typing import NamedTuple, Self

import numpy as np

from seenbefore.state import durable, envelope
from seenbefore.state.durable import NO_NAME, Learned
from seenbefore.state.envelope import Header
from seenbefore.state.memory import State, seasons
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.state import model_of

_LOG = logging.getLogger("seenbefore")


class Packed(NamedTuple):
    """The working tier alone. Most of a state is room that it may never use, so this is far smaller."""

    shape: Shape
    rows: int
    dump: bytes
    examples: Learned

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(state.shape, state.rows, state.dump(), state.examples)

    def unpacked(self) -> State:
        state = State(self.shape)
        state.restore(self.dump)
        state.examples = self.examples
        return state


class Saved(NamedTuple):
    """A whole tracker's bytes from a file. Until they are unpacked, they are saved again as they are."""

    shape: Shape
    rows: int
    data: bytes

    def unpacked(self) -> State:
        header, body = envelope.read(io.BytesIO(self.data))
        return read(self.shape, header, body.read(body.left))


def write(state: State) -> tuple[Header, bytes]:
    listed, body = durable.encode(state.learned())
    if state.shape.has_seasons:  # The durable tier has the seasonal history whole.
        seasons.clear_history(state := state.copy())
    return {"arrays": listed, "model": model_of(state.shape)}, body + state.dump()


def has_seasons(header: Header) -> bool:
    return any(name in durable.SEASONAL_ARRAYS for name, _, _ in header["arrays"])


def checked(shape: Shape, header: Header, body: bytes, names: int) -> tuple[int, dict[int, int]]:
    """Check the durable tier. Gives its rows, and the index of each named regime's name, by its id."""
    learned = durable.decode(header["arrays"], body)[0]
    durable.check(learned, shape.options, shape.width, names)
    pairs = zip(learned["regimes.id"].tolist(), learned["regimes.name"].tolist(), strict=True)
    return int(learned["rows"]), {id: name for id, name in pairs if name != NO_NAME}


def is_current(shape: Shape, header: Header) -> bool:
    return header.get("model") == model_of(shape)


def read(shape: Shape, header: Header, body: bytes) -> State:
    """Once `checked`: exactly if this model saved it, and otherwise from what it had learned."""
    state, (learned, end) = State(shape), durable.decode(header["arrays"], body)
    state.examples = {name: learned[name].copy() for name in durable.EXAMPLE_ARRAYS if name in learned}
    if not (is_current(shape, header) and _restores(state, body[end:], learned)):
        with np.errstate(all="ignore"):  # Damage shows when the result is checked.
            state.rebuild(learned)
        state.check(learned)
    return state


def _restores(state: State, dump: bytes, learned: Learned) -> bool:
    """A working tier that cannot be used must not cost the user what was learned."""
    try:
        state.restore(dump)
        seasons.load_history(state, learned)
        state.check(learned)
    except ValueError as error:
        _LOG.warning("seenbefore: the state is rebuilt from what it had learned, because %s", error)
        return False
    return True
