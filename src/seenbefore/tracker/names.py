"""Names and merges, checked before any is made."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore.state.memory import State, visits


def require_name(name: Any) -> None:
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"a name must be text that is not blank, not {name!r:.60}")


def known_ids(state: State | None, ids: Any) -> list[int]:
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


def name(state: State, ids: list[int], given: str | None, names: list[str]) -> None:
    """A new name is added to `names`."""
    if given is not None:
        _require_room(state, ids)
        if given not in names:
            names.append(given)
    visits.set_name(state, ids, None if given is None else names.index(given))
    state.examples = {}  # Teaching them again would undo this.


def merge(state: State, ids: list[int], names: list[str]) -> None:
    if len(found := sorted({names[index] for id, index in state.names().items() if id in ids})) > 1:
        raise InputError(f"the regimes have different names, {found}; give them one name first")
    _require_room(state, ids)
    visits.merge(state, ids)
    state.examples = {}
