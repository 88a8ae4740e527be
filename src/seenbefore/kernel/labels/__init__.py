"""The filter behind `regime` and the events, at every time scale. Start at `labeller.step`."""
