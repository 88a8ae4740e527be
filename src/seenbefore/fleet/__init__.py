"""Many streams in one table."""

from seenbefore.fleet.fleet import Fleet, FleetRun

__all__ = ["Fleet", "FleetRun"]
