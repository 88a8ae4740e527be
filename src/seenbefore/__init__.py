"""Online tracking of data streams whose regimes come back."""

import re
from importlib import import_module
from pkgutil import get_data
from typing import Any

from seenbefore._utils import old_pickles as old_pickles

# The names in the stub load on first use, so that `seenbefore --help` does not wait for Numba.
_STUB = (get_data(__name__, "__init__.pyi") or b"").decode()
_HOMES = {name: module for module, name in re.findall(r"(?m)^from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seenbefore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
