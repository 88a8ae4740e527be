"""The anomaly score. Start at `score.step`."""
