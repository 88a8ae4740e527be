"""What is worth a person's attention: incidents, the patterns that they repeat, and their alerts."""

from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.patterns import Pattern, Patterns
from seenbefore.alerts.records import Alert, Incident

__all__ = ["Alert", "Alerts", "Incident", "Pattern", "Patterns"]

# Pickles then name the public path, which outlasts a move within the package.
for _public in (Alert, Alerts, Incident, Pattern, Patterns):
    _public.__module__ = __name__
