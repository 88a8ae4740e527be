"""Our speed beside the peers', and through every interface, in one run on one thread.

    pip install ".[benchmark]"      # polars-online needs Python 3.12
    python benchmarks/speed.py [PART ...] [--against PYTHON] [--real FILE.csv ...]

The standard stream has four regimes, 3 standard deviations apart in each channel, with visits of 150 to
250 rows. Regret is nats a row lost against knowing each row's regime. Jobs take turns, and each time is the
best of three or more. "x 2" is twice the table's first line, or twice the line above for those that add to a
seasonal stream. Figures in square brackets are those under --against.
"""

import argparse
from functools import partial
from pathlib import Path

from speed_peers import SMALL, peers, segments
from speed_timing import Timer, beside, figure, in_turn, jobs_of, print_table

WIDTHS = (1, 2, 8)
UNITS = {"Seconds": 1, "Milliseconds": 1e3, "Microseconds a row": 1e6}
# The jobs that are compared with another than their table's first.
BASES = {
    "Seasonal, with times": "Seasonal, without times",
    "Seasonal, with times and two quantiles": "Seasonal, with times",
}


def compare(timer, group, unit, sizes, *, has_ratios=True, repeats=3):
    """A table with a line for each job, and a column for each of the named sizes."""
    columns = []
    for size in sizes.values():
        scale = UNITS[unit] / (size[0] if unit.endswith("a row") else 1)
        measures = {name: partial(timer.seconds, group, size, name, 1) for name in jobs_of(group, *size)}
        found = dict(zip(measures, in_turn(measures.values(), repeats), strict=True))
        first, cells = next(iter(found)), []
        for name, (ours, other) in found.items():
            ratio = f", x {ours / found[BASES.get(name, first)][0]:.2g}" * (has_ratios and name != first)
            cells.append(beside(figure(scale * ours), other and scale * other) + ratio)
        columns.append(cells)
    print_table([unit, *sizes], zip(found, *columns, strict=True))


def by_width(rows, widths=WIDTHS):
    return {f"{rows:,} rows of {width}": (rows, width) for width in widths}


def features(timer, arguments):
    compare(timer, "features", "Microseconds a row", by_width(SMALL, [1]) | by_width(arguments.rows * 2 // 5))


def streams(timer, arguments):
    compare(timer, "streams", "Microseconds a row", by_width(arguments.rows // 5, (1, 8, 32)))
    if arguments.real:
        compare(timer, "recording", "Milliseconds", {path.stem: (str(path),) for path in arguments.real})


def calls(timer, arguments):
    compare(timer, "calls", "Microseconds a row", by_width(arguments.rows // 25))
    compare(timer, "experts", "Microseconds a row", {f"{n} experts": (2000, n) for n in (2, 30, 1000)})


def questions(timer, _):
    sizes = by_width(SMALL, [1]) | by_width(10_000, (1, 8))
    compare(timer, "questions", "Milliseconds", sizes, has_ratios=False)


def commands(timer, arguments):
    compare(timer, "commands", "Seconds", {f"{rows:,} rows": (rows,) for rows in (SMALL, 2 * arguments.rows)})


def compiling(timer, _):
    compare(timer, "first_runs", "Seconds", {"With an empty cache": ()}, has_ratios=False, repeats=1)


def main():
    parts = {
        part.__name__: part
        for part in (peers, segments, features, streams, calls, questions, commands, compiling)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts))
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter that has another version")
    parser.add_argument("--real", nargs="*", type=Path, default=[], help="recordings to time as well")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the large inputs are sized from this")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    timer = Timer(arguments.against)
    for name in arguments.parts:
        parts[name](timer, arguments)


if __name__ == "__main__":
    main()
