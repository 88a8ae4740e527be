"""The filter behind `log_density` and forecasts."""
