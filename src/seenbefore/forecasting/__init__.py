"""Forecasts of many rows: from the density's mixture, and from the diary where there are seasons."""
