"""Warnings about the times of a caller's rows: rows skipped, a clock set back, and times not read."""

import logging
from collections.abc import Sequence
from typing import Any

from seenbefore._utils.wording import counted
from seenbefore.io.row_times import plain
from seenbefore.io.rows import Rows
from seenbefore.io.times.timeline import warn_of_skipping, warn_of_unread


def set_back_notice(times: Sequence[Any]) -> str:
    often = f" {len(times):,} times, first" if len(times) > 1 else ""
    return f"the clock was set back{often} just before {plain(times[0])!s:.60}; the rows keep their order"


def warn_of_set_back(times: Sequence[Any]) -> None:
    logging.getLogger("seenbefore").warning("seenbefore: %s", set_back_notice(times))


def warn_of_times(rows: Rows, skipped: int, set_back: Sequence[int], *, are_first: bool) -> None:
    """Say what became of a caller's times. The command, which gives its rows in parts, has its own words."""
    if rows.stamps is None or rows.stamps.extent != "whole":
        return
    if skipped:
        warn_of_skipping(counted(skipped, "row"))
    if set_back:
        warn_of_set_back([rows.times[row] for row in set_back])
    if are_first and rows.stamps.is_unread and not rows.is_dated_in_part:
        warn_of_unread(plain(rows.times[0]))
