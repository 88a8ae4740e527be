"""Optional libraries, and what to say when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wraps the imports of an extra's libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. This needs seenbefore's {extra!r} extra: in a clone of seenbefore, "
            f'run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
