"""The filter behind `regime` and the events."""
