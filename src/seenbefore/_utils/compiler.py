"""The one place that says how functions are compiled."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_LOG = logging.getLogger("seenbefore")


# They look for closures, `with`, array expressions and the like, which the pieces do not have.
_IDLE_PASSES = {
    *("with_lifting", "inline_closure_likes", "dead_branch_prune", "inline_inlinables"),
    *("inline_overloads", "nopython_rewrites", "literal_unroll", "find_literally"),
}


_UNROLLED: set[str] = set()


class _Piece(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into an entry point.

    Numba would optimise it and make machine code of it, and then again inside each of its callers.
    """

    codegen = property(lambda self: self)  # For `set_env`.

    def set_env(self, name: str, environment: object) -> None:
        pass

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout
        # Loops over records are short, so unrolling them would cost more than it saves.
        for function in module.functions:
            if not (function.is_declaration or self.name in _UNROLLED):
                function.add_function_attribute("optsize")

    def finalize(self) -> None:
        self._finalized = True

    def _needs(self, found: dict[Any, None]) -> dict[Any, None]:
        """Add the libraries that it calls, directly or through other pieces."""
        for library in self._linking_libraries:
            if library not in found:
                found[library] = None
                if isinstance(library, _Piece):
                    library._needs(found)
        return found

    def _get_module_for_linking(self) -> Any:
        """Only an entry point asks for this, so a piece is not copied into each caller on the way there."""
        module = self._final_module.clone()
        for library in self._needs({}):
            code = library._final_module if isinstance(library, _Piece) else library._get_module_for_linking()
            module.link_in(code, preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr  # Another piece may bring it too.
        return module


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


class _PieceCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _Piece(self.state.targetctx.codegen(), _name(self.state.func_id.func))
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [entry for entry in pipeline.passes if entry[0].name() not in _IDLE_PASSES]
        return pipelines


# Counting references to arrays would cost more than the arithmetic, so code that allocates nothing
# runs without Numba's runtime.
_INNER = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": _PieceCompiler,
}


def compiled(function: Function, allocates: bool = True, signature: Any = None) -> Function:
    """Compile an entry point, and keep the machine code on disk where there is a place for it."""
    # Numba notices edits to the function's own file only, and names the cache after the function.
    function.__qualname__ += "_" + _hash_of_sources(function)
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Numba found no writable cache folder.
        # As `cache=True` does, which takes no class.
        dispatcher._cache = _DispensableCache(function, allocates)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return cast(Function, dispatcher)


def _hash_of_sources(function: Callable[..., Any]) -> str:
    """Covers all that the layers let compiled code import: its own layer, such as `kernel`, and ours."""
    layer = import_module(".".join(function.__module__.split(".")[:2]))
    folders = Path(inspect.getfile(layer)).parent, Path(__file__).parent
    sources = [source for folder in folders for source in sorted(folder.rglob("[!.]*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


class _DispensableCache(FunctionCache):  # type: ignore[misc]
    """A cache whose failures cost only a compilation."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            if self._allocates:  # This starts Numba's runtime, and imports all that it can compile.
                context.refresh()
            return self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            self._forget()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception as error:
            self._forget()
            _LOG.warning(
                "seenbefore: the compiled code was not kept in %s (%s); "
                "NUMBA_CACHE_DIR can name another folder",
                self.cache_path,
                getattr(error, "strerror", None) or error,
            )

    def _forget(self) -> None:
        """Empty the index, which may be damaged itself, or point at a file that was never written."""
        with suppress(OSError):
            self.flush()


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            _LOG.warning(
                "seenbefore: compiling for this machine, which takes about half a minute the first time"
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


def unrolled(function: Function) -> Function:
    """An outlined piece whose loops are long, or of a fixed length, and so worth unrolling."""
    _UNROLLED.add(_name(function))
    return outlined(function)
