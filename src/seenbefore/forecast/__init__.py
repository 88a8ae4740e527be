"""The rows to come, and the visits to come."""

from seenbefore.forecast.distribution import Forecast

__all__ = ["Forecast"]
