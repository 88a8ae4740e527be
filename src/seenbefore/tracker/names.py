"""Names and merges, checked before any is made."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore.state.memory import State, visits
from seenbefore.tracker.stream import Stream


def require_name(name: Any) -> None:
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"a name must be text that is not blank, not {name!r:.60}")


def _known_ids(state: State | None, ids: Any) -> list[int]:
    wanted = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    known = [] if state is None else sorted(set(state.ids().values()))
    for id in wanted:
        if not isinstance(id, Integral) or id not in known:
            raise InputError(f"there is no regime {id!r} in memory; the ids are {known}")
    return sorted(set(map(int, wanted)))


def _require_room(state: State, ids: list[int]) -> None:
    options = state.shape.options
    if visits.kept_with(state, ids) > options.most_names:
        raise InputError(f"at most remember={options.remember} regimes can have names or be merged")


def give(stream: Stream, ids: Any, name: str | None) -> None:
    if name is not None:
        require_name(name)
    if not (wanted := _known_ids(state := stream.state, ids)) or state is None:
        return
    if name is not None:
        _require_room(state, wanted)
        if name not in stream.names:
            stream.names.append(name)
    visits.set_name(state, wanted, None if name is None else stream.names.index(name))
    state.examples = {}  # Teaching them again would undo this.
    stream.refresh_names(state)


def merge(stream: Stream, ids: Any) -> int:
    if len(wanted := _known_ids(state := stream.state, ids)) < 2 or state is None:
        raise InputError(f"a merge needs two regimes or more, not {wanted}")
    if len(found := sorted({stream.names[index] for id, index in state.names().items() if id in wanted})) > 1:
        raise InputError(f"the regimes have different names, {found}; give them one name first")
    _require_room(state, wanted)
    visits.merge(state, wanted)
    state.examples = {}
    stream.refresh_names(state)
    return wanted[0]
