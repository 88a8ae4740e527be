"""Defaults that `--help` shows, kept apart from the code that uses them because that is slow to import."""

REMEMBER = 20
ALERT_THRESHOLD = 4.0
ALERT_QUIET = 100
ALERT_WARM_UP_ROWS = 500
