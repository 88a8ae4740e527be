"""Many streams in one table."""

from seenbefore.fleet.fleet import Fleet
from seenbefore.fleet.groups import FleetRun

__all__ = ["Fleet", "FleetRun"]

# Pickles then name the public path, which outlasts a move within the package.
Fleet.__module__ = FleetRun.__module__ = __name__
