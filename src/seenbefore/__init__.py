"""Online tracking of data streams whose regimes come back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seenbefore.alerts import Alert as Alert
    from seenbefore.alerts import Alerts as Alerts
    from seenbefore.base.errors import InputError as InputError
    from seenbefore.counters import Rates as Rates
    from seenbefore.events import Event as Event
    from seenbefore.events import Move as Move
    from seenbefore.events import Segment as Segment
    from seenbefore.explanations import Explanation as Explanation
    from seenbefore.fleet import Fleet as Fleet
    from seenbefore.forecast import Forecast as Forecast
    from seenbefore.grid import on_grid as on_grid
    from seenbefore.mpp import ExpertMPP as ExpertMPP
    from seenbefore.mpp import GaussianMPP as GaussianMPP
    from seenbefore.mpp import GridMPP as GridMPP
    from seenbefore.one_call import track as track
    from seenbefore.outlook import Outlook as Outlook
    from seenbefore.pivoting import pivot as pivot
    from seenbefore.regimes import Regime as Regime
    from seenbefore.run import Run as Run
    from seenbefore.run import Step as Step
    from seenbefore.tracker import Tracker as Tracker

# Names load on first use, so that `seenbefore --help` does not wait for Numba.
_HOMES = {
    "Alert": "alerts",
    "Alerts": "alerts",
    "Event": "events",
    "ExpertMPP": "mpp",
    "Explanation": "explanations",
    "Fleet": "fleet",
    "Forecast": "forecast",
    "GaussianMPP": "mpp",
    "GridMPP": "mpp",
    "InputError": "base.errors",
    "Move": "events",
    "Outlook": "outlook",
    "Rates": "counters",
    "Regime": "regimes",
    "Run": "run",
    "Segment": "events",
    "Step": "run",
    "Tracker": "tracker",
    "on_grid": "grid",
    "pivot": "pivoting",
    "track": "one_call",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seenbefore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"seenbefore.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
