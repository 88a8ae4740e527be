"""The rows to come, and the visits to come."""

from seenbefore.forecast.distribution import Forecast

__all__ = ["Forecast"]

# Pickles then name the public path, which outlasts a move within the package.
Forecast.__module__ = __name__
