"""What a record declares of each field beside its type. `state` starts, saves and checks fields by these."""

import math
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from seenbefore._utils.limits import MAX_VALUE

Bounds: TypeAlias = tuple[float, float]

BIT: Bounds = (0, 1)
COUNT: Bounds = (0, 2**53)
INDEX: Bounds = (-1, 2**53)  # -1 stands for none.
ANY_WORD: Bounds = (-(2**63), 2**63)
SOME_ROWS: Bounds = (0.5, 2**53)
DEGREES: Bounds = (2.001, 2**53)  # With fewer, a Student-t has no variance.
SQUARED_COUNT: Bounds = (0, 2**106)
PROBABILITY: Bounds = (0, 1.001)  # Sums are rounded.
VALUE: Bounds = (-2 * MAX_VALUE, 2 * MAX_VALUE)
VARIANCE: Bounds = (0, 1e300)
FINITE: Bounds = (-1e300, 1e300)
POSITIVE: Bounds = (5e-324, 1e300)
# A range is from infinity to minus infinity until it holds a value.
LOWEST: Bounds = (VALUE[0], math.inf)
HIGHEST: Bounds = (-math.inf, VALUE[1])


class Field(NamedTuple):
    kind: Any
    bounds: Bounds | None = None  # Without them, a whole number is an INDEX and a real one may be anything.
    saved: str = ""  # Its array in the durable tier, whose type and axes are part of the saved format.
    first: float = 0  # A field that begins as NaN may be NaN again, whatever its bounds.
    restart: float | None = None  # What it becomes when a new recording begins, if it changes.
    is_whole: bool = False  # It is a count that is kept as a real number.
    role: Literal["state", "setting", "scratch"] = "state"
    # `declarations` gives a number the path of the array that holds it, and the axes of all that lead to it.
    array: str = ""
    axes: tuple[str, ...] = ()


real = partial(Field, np.float64)
whole = partial(Field, np.int64)
flag = partial(Field, np.int64, BIT)  # Every field is made of eight-byte words, which saving relies on.


def as_field(kind: Any) -> Field:
    return kind if isinstance(kind, Field) else Field(kind)


def setting(kind: Any) -> Field:
    """A field that the options decide, and that is therefore never saved."""
    return Field(kind, role="setting")


def scratch(kind: Any, first: float = 0) -> Field:
    """A field, record or array that no later call to the step needs, and that is therefore never saved."""
    return as_field(kind)._replace(role="scratch", first=first)
