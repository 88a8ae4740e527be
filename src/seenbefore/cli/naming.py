"""`seenbefore regimes`."""

import re
from collections.abc import Sequence

from seenbefore.base.errors import InputError
from seenbefore.cli import saved, summary
from seenbefore.cli.saved import Saved
from seenbefore.cli.terminal import Screen
from seenbefore.fleet import Fleet
from seenbefore.tables.names import listed


def run(path: str, names: Sequence[str], key: str | None) -> None:
    wanted = list(map(_parsed, names))
    with saved.reserved(path if wanted else None):
        state = Saved.load(path)
        trackers = state.trackers
        if not isinstance(state.model, Fleet):
            if key is not None:
                raise InputError(f"{path} holds one stream, so leave out --key")
        elif key is not None:
            if key not in trackers:
                raise InputError(f"{path} has no key {key!r}; the keys are {listed(trackers)}")
            trackers = {key: trackers[key]}
        elif wanted:
            raise InputError(
                f"each key numbers its own regimes, so give --key; the keys are {listed(trackers)}"
            )
        for tracker in trackers.values():
            for ids, name in wanted:
                tracker.name(ids, name)
        if wanted:
            state.save(path)
    summary.show_trackers(Screen(), trackers, brief=False)


def _parsed(text: str) -> tuple[list[int], str | None]:
    ids, equals, name = text.partition("=")
    if not (equals and re.fullmatch(r" *[0-9]{1,18} *(, *[0-9]{1,18} *)*", ids)):
        raise InputError(f"--name takes ids and a name, as in 1,3=on, not {text!r}")
    return list(map(int, ids.split(","))), name.strip() or None
