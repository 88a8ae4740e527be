"""Numbers as the page's scripts read them."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Content = dict[str, Any]


def packed(numbers: ArrayLike, kind: str = "<f8") -> str:
    return base64.b64encode(np.asarray(numbers, kind).tobytes()).decode()


def finite(value: float | None) -> float | None:
    return float(f"{value:.12g}") if value is not None and math.isfinite(value) else None
