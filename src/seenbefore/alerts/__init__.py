"""What is worth a person's attention, when it may be raised, and what it says."""

from seenbefore.alerts.alerts import Alert, Alerts

__all__ = ["Alert", "Alerts"]
