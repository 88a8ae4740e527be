"""The kernel's memory as Python sees it.

Each field's bounds, first value and saved name are declared in the kernel (see `kernel.simd.fields`).
`layout` sizes the arrays. `stream`, `density`, `visits`, `summaries`, `labeller`, `seasons` and `anomaly`
hold what no declaration can say: the durable arrays that are computed, and the checks on indexes.
"""

from seenbefore.state.memory.state import RESULTS, State

__all__ = ["RESULTS", "State"]
