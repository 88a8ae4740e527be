"""A stream's state as the two tiers of the saved format, and the forms in which it waits between uses."""

import logging
from typing import NamedTuple, Self

import numpy as np

from seenbefore.state import durable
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
    """Both tiers, as they came from a file. Until it is unpacked, it can be saved again as it is."""

    shape: Shape
    rows: int
    contents: Header
    body: bytes

    @classmethod
    def of(cls, state: State) -> Self:
        listed, body = durable.encode(state.learned())
        contents = {"arrays": listed, "model": model_of(state.shape)}
        if state.shape.has_seasons:  # The durable tier has the seasonal history whole.
            seasons.clear_history(state := state.copy())
        return cls(state.shape, state.rows, contents, body + state.dump())

    @property
    def is_current(self) -> bool:
        return bool(self.contents["model"] == model_of(self.shape))

    def unpacked(self) -> State:
        """Exactly if this model saved it, and otherwise from what it had learned."""
        state, (learned, end) = State(self.shape), durable.decode(self.contents["arrays"], self.body)
        state.examples = {name: learned[name].copy() for name in durable.EXAMPLE_ARRAYS if name in learned}
        if not (self.is_current and _restores(state, self.body[end:], learned)):
            with np.errstate(all="ignore"):  # Damage shows when the result is checked.
                state.rebuild(learned)
            state.check(learned)
        return state


def has_seasons(header: Header) -> bool:
    return any(name in durable.SEASONAL_ARRAYS for name, _, _ in header["arrays"])


def read(shape: Shape, header: Header, body: bytes, names: int) -> tuple[Saved, dict[int, int]]:
    """Check the durable tier. Also gives the index of each named regime's name, by its id."""
    learned = durable.decode(header["arrays"], body)[0]
    durable.check(learned, shape.options, shape.width, names)
    pairs = zip(learned["regimes.id"].tolist(), learned["regimes.name"].tolist(), strict=True)
    saved = Saved(shape, int(learned["rows"]), {name: header.get(name) for name in ("arrays", "model")}, body)
    return saved, {id: name for id, name in pairs if name != NO_NAME}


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
