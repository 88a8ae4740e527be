"""Waiting on another process."""

import time

PATIENCE = 120  # Seconds, with room for a first compilation.


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
