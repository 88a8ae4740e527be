"""The parts of `Alerts`: what is worth an alert, when it may be raised, and what it says."""
