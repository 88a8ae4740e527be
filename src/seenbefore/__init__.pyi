# The public names. Type checkers read this file, and so does __init__.py: keep each import on one line.

from seenbefore._utils.errors import InputError as InputError
from seenbefore.alerts import Alert as Alert
from seenbefore.alerts import Alerts as Alerts
from seenbefore.alerts import Incident as Incident
from seenbefore.alerts import Pattern as Pattern
from seenbefore.alerts import Patterns as Patterns
from seenbefore.events import Event as Event
from seenbefore.events import Move as Move
from seenbefore.events import Segment as Segment
from seenbefore.events.explanations import Explanation as Explanation
from seenbefore.fleet import Fleet as Fleet
from seenbefore.fleet.frames import track as track
from seenbefore.forecast import Forecast as Forecast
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
from seenbefore.segmentation import Segmentation as Segmentation
from seenbefore.segmentation import segment as segment
from seenbefore.tracker import Tracker as Tracker
