"""What the command says when an input's channels are not the ones that it has tracked so far."""

import re

from seenbefore._utils.errors import InputError
from seenbefore.cli.request import Request
from seenbefore.cli.state_file import Saved
from seenbefore.cli.terminal import warn
from seenbefore.io.cells import quoted
from seenbefore.io.rows import default_names
from seenbefore.tables import Block, Table
from seenbefore.tables.names import listed


class ChannelWatch:
    """Each thing is said once in a run."""

    def __init__(self, request: Request, state: Saved) -> None:
        self._request, self._state = request, state
        self._origin = (
            (request.template or request.state) if state.model.columns else next(iter(request.files), "")
        )
        self._known: tuple[str, ...] = ()
        self._said: set[tuple[str, str]] = set()
        self._label = ""

    def open(self, table: Table, path: str) -> None:
        """Refuse what is likely the wrong file."""
        self._label = "standard input" if path == "-" else path
        own, given = self._state.model.columns, set(table.channels)
        self._known = self._state.heading.channels
        if not own or given == set(own):
            return
        if own == default_names(len(own)) and given.isdisjoint(own):  # It was given arrays.
            fault = None if len(own) == len(given) else f"choose {len(own)} with --columns"
        elif given.isdisjoint(own):
            fault = "rename its columns if they are the same"
        elif all(re.fullmatch(r"column_\d+", name) for name in given) and not self._request.columns:
            fault = "give it a header that says which is which"
        else:
            fault = None
            for name in (name for name in own if name not in given):
                self._say(name, "is absent, and counts as missing")
        if fault:
            raise InputError(
                f"{self._origin} has the channels {listed(own)}, and {self._label} has "
                f"{listed(table.channels)}; {fault}, or track them apart"
            )

    def follow(self, block: Block) -> None:
        """After a block has been tracked."""
        earlier, self._known = self._known, self._state.heading.channels
        for name in self._known[len(earlier) :] if earlier else ():
            self._say(name, "joined the channels")
        if self._request.no_learn and self._known:
            for name in (name for name in block.heading.channels if name not in self._known):
                self._say(name, "is no channel yet, and --no-learn adds none")

    def _say(self, name: str, words: str) -> None:
        if (name, words) not in self._said:
            self._said.add((name, words))
            warn(f"{self._label}: {quoted(name)} {words}")
