"""The state file: a tracker or a fleet, with where its alerts left off."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from seenbefore.alerts import Alerts
from seenbefore.base.atomic import replacing
from seenbefore.base.errors import InputError
from seenbefore.fleet import Fleet
from seenbefore.state import saving
from seenbefore.tracker import Tracker

Key = str | None  # None stands for the only stream.


@dataclass
class Saved:
    model: Tracker | Fleet
    resumed: bool = False
    alerts: dict[Key, Alerts] = field(default_factory=dict)

    @property
    def trackers(self) -> Mapping[Any, Tracker]:
        return self.model if isinstance(self.model, Fleet) else {None: self.model}

    def to_bytes(self) -> bytes:
        data = self.model.to_bytes()
        if not self.alerts:
            return data
        header, body = saving.unpack(data)
        alerts = [[key, alerts.to_json()] for key, alerts in self.alerts.items()]
        return saving.pack(header | {"alerts": alerts}, body)

    @classmethod
    def load(cls, path: str) -> Self:
        data = Path(path).read_bytes()
        try:
            header, _ = saving.unpack(data)
            saved = cls((Fleet if header.get("holds") == "fleet" else Tracker).from_bytes(data), resumed=True)
            for key, place in header.get("alerts", ()):
                saved.alerts.setdefault(key, Alerts()).resume(place)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return saved

    @classmethod
    def open(cls, path: str | None, options: dict[str, Any], *, keyed: bool) -> Self:
        """Resume from `path` if it exists, or else begin afresh."""
        fresh = Fleet(**options) if keyed else Tracker(**options)
        if path is None or not os.path.exists(path):
            return cls(fresh)
        saved = cls.load(path)
        if type(saved.model) is not type(fresh):
            fault = "one stream, so leave out --by" if keyed else "a fleet, so give --by"
            raise InputError(f"{path} holds {fault}, or name another --state")
        for name in options:
            if (earlier := saved.model.options[name]) != fresh.options[name]:
                flag = f"--{name.replace('_', '-')}"
                raise InputError(
                    f"{path} was saved with {flag} {earlier}, not {options[name]}; "
                    f"leave out {flag}, or name another --state"
                )
        return saved


def write(path: str, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def reserved(path: str | None) -> Iterator[None]:
    """Keep a second command off a state file, since one of the two would undo the other's work."""
    if path is None or os.name != "posix":
        yield
        return
    import fcntl

    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name[:200]}.lock")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written to")
    with open(marker, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.fstat(file.fileno()).st_nlink:  # Its last holder has just removed it.
                raise BlockingIOError
        except BlockingIOError:
            raise InputError(f"{path} is in use by another seenbefore; stop that one first") from None
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
