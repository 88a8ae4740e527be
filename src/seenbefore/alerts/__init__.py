"""What is worth a person's attention, when it may be raised, and what it says."""

from seenbefore.alerts.alerts import Alert, Alerts

__all__ = ["Alert", "Alerts"]

# Pickles then name the public path, which outlasts a move within the package.
Alert.__module__ = Alerts.__module__ = __name__
