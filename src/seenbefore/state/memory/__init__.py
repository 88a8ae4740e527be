"""The kernel's memory as Python sees it. Nothing outside this package names a field of the kernel.

`stream`, `density`, `ledger`, `history`, `moments`, `summaries`, `labeller` and `anomaly` each answer for
one part of it: how large it is, what it starts as, which values it can hold, and how it turns into the
durable tier and back.
"""

from seenbefore.state.memory.state import RESULTS, State

__all__ = ["RESULTS", "State"]
