"""Column names: making them unique, and finding the one that a user means."""

import unicodedata
from collections.abc import Iterable, Sequence

from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_COLUMNS
from seenbefore.io.cells import quoted


def unique_names(header: Sequence[str]) -> list[str]:
    """Name blank columns `column_3` by their place, and repeated ones `x_2`."""
    require_few_columns(len(header))
    given = [" ".join(cell.split()) for cell in header]
    reserved = set(given)
    names: dict[str, None] = {}
    for place, cell in enumerate(given, 1):
        name = stem = cell or f"column_{place}"
        copy = 1
        while name in names or (name != cell and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def require_few_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}")


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The name itself, or else those that differ from it only in letter case and spacing."""
    return [wanted] if wanted in names else [name for name in names if _folded(name) == _folded(wanted)]


def find(wanted: str, names: Sequence[str]) -> str:
    found = matching(wanted, names)
    if not found:
        raise InputError(f"there is no column {quoted(wanted)}; the columns are {listed(names)}")
    if len(found) > 1:
        raise InputError(f"{quoted(wanted)} could be any of the columns {listed(found)}; spell it exactly")
    return found[0]


def listed(names: Iterable[str], most: int = 20) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
