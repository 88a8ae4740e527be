"""One stream: the `Tracker`, the rows' way into the compiled step, names and teaching."""

from seenbefore.tracker.tracker import Tracker

__all__ = ["Tracker"]
