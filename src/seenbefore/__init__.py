"""Online tracking of data streams whose regimes come back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seenbefore._utils import old_pickles as old_pickles

if TYPE_CHECKING:
    from seenbefore._utils.errors import InputError as InputError
    from seenbefore.alerts.alerts import Alert as Alert
    from seenbefore.alerts.alerts import Alerts as Alerts
    from seenbefore.events.events import Event as Event
    from seenbefore.events.events import Move as Move
    from seenbefore.events.events import Segment as Segment
    from seenbefore.events.explanations import Explanation as Explanation
    from seenbefore.fleet.fleet import Fleet as Fleet
    from seenbefore.fleet.frames import track as track
    from seenbefore.forecast.distribution import Forecast as Forecast
    from seenbefore.forecast.outlook import Outlook as Outlook
    from seenbefore.mpp import ExpertMPP as ExpertMPP
    from seenbefore.mpp import GaussianMPP as GaussianMPP
    from seenbefore.mpp import GridMPP as GridMPP
    from seenbefore.preprocessing.counters import Rates as Rates
    from seenbefore.preprocessing.grid import on_grid as on_grid
    from seenbefore.preprocessing.pivot import pivot as pivot
    from seenbefore.regimes import Regime as Regime
    from seenbefore.run import Run as Run
    from seenbefore.run import Step as Step
    from seenbefore.tracker.tracker import Tracker as Tracker

# Names load on first use, so that `seenbefore --help` does not wait for Numba.
_HOMES = {
    "Alert": "alerts",
    "Alerts": "alerts",
    "Event": "events",
    "ExpertMPP": "mpp",
    "Explanation": "events.explanations",
    "Fleet": "fleet",
    "Forecast": "forecast",
    "GaussianMPP": "mpp",
    "GridMPP": "mpp",
    "InputError": "_utils.errors",
    "Move": "events",
    "Outlook": "forecast.outlook",
    "Rates": "preprocessing.counters",
    "Regime": "regimes",
    "Run": "run",
    "Segment": "events",
    "Step": "run",
    "Tracker": "tracker",
    "on_grid": "preprocessing.grid",
    "pivot": "preprocessing.pivot",
    "track": "fleet.frames",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seenbefore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"seenbefore.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
