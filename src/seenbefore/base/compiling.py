"""The one place that says how functions are compiled."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Counting references to arrays would cost more than the arithmetic, so code that allocates nothing
# runs without Numba's runtime.
_INNER = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(function: Function, allocates: bool = True, signature: Any = None) -> Function:
    """Compile an entry point, and keep the machine code on disk where there is a place for it."""
    # Numba notices edits to the function's own file only. Naming the cache after the whole folder
    # keeps it from going stale when a callee changes.
    sources = sorted(Path(inspect.getfile(function)).parent.glob("*.py"))
    function.__qualname__ += "_" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(signature, cache=True, **options)(function))
    except RuntimeError:  # Numba found no writable cache folder.
        return cast(Function, numba.njit(signature, **options)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("seenbefore").warning(
                "seenbefore: compiling for this machine, which takes about 20 seconds the first time"
            )

    def on_end(self, _: object) -> None:
        pass


def announced(signature: Any) -> Callable[[Function], Function]:
    """An entry point that allocates nothing. It is loaded now, or compiled with a word of warning."""

    def decorate(function: Function) -> Function:
        with event.install_listener("numba:compile", _Notice()):
            return compiled(function, allocates=False, signature=signature)

    return decorate


def inlined(function: Function) -> Function:
    """A piece of the hot loop, callable from compiled code only."""
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))


def outlined(function: Function) -> Function:
    """A large or seldom-run piece, callable from compiled code only, and compiled once."""
    return cast(Function, numba.njit(forceinline=False, **_INNER)(function))
