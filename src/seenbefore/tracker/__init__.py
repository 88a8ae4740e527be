"""One stream: the `Tracker`, the rows' way into the compiled step, names and teaching."""

from seenbefore.tracker.tracker import Tracker

__all__ = ["Tracker"]

# Pickles then name the public path, which outlasts a move within the package.
Tracker.__module__ = __name__
