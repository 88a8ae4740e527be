"""Times the jobs of `speed_jobs`, here and under another interpreter, and prints tables.

Run as a program, it is that other side: it reads a job from each line, and answers with its seconds.
"""

import gc
import json
import os
import subprocess
import sys
import timeit
from functools import lru_cache

import speed_jobs


def timed(job, repeats=3):
    """The least seconds that a job took."""
    return min(timeit.repeat(job, "gc.enable()", repeat=repeats, number=1, globals={"gc": gc}))


@lru_cache(maxsize=1)
def jobs_of(group, *size):
    return getattr(speed_jobs, group)(*size)


def seconds_here(group, size, name, repeats):
    return timed(jobs_of(group, *size)[name], repeats)


class Timer:
    """Each job is timed on one side and then the other, so that both meet the same machine."""

    def __init__(self, python):
        self._other = None
        if python:
            environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._other = subprocess.Popen([python, "-B", __file__], env=environment, text=True, **pipes)

    def seconds(self, group, size, name, repeats):
        """Ours, and the other side's or None."""
        ours = seconds_here(group, size, name, repeats)
        if self._other is None:
            return ours, None
        print(json.dumps([group, size, name, repeats]), file=self._other.stdin, flush=True)
        return ours, json.loads(self._other.stdout.readline())


def in_turn(measures, rounds):
    """Each one's least figures. They take turns, as a shared machine's speed keeps changing."""
    found = zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True)
    return [tuple(None if None in own else min(own) for own in zip(*one, strict=True)) for one in found]


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def beside(ours, other):
    return ours if other is None else f"{ours} [{figure(other)}]"


def print_table(headings, lines):
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for cells in lines:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    for request in sys.stdin:
        try:
            answer = seconds_here(*json.loads(request))
        except (AttributeError, TypeError, ImportError, subprocess.CalledProcessError):
            answer = None  # This version lacks what the job needs.
        print(json.dumps(answer), flush=True)
