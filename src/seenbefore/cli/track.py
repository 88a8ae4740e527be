"""`seenbefore track`: tables in, through the tracker, to the outputs."""

import gc
import math
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from statistics import median_low
from typing import NoReturn

from seenbefore._utils.atomic import replacing
from seenbefore._utils.errors import InputError
from seenbefore._utils.files import abandon_standard_output
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import FAR_LEAP_SECONDS, FAR_LEAP_STEPS
from seenbefore._utils.wording import counted
from seenbefore.alerts.reasons import DEFAULT, ENTER
from seenbefore.cli import summary
from seenbefore.cli.checkpoints import Checkpoints
from seenbefore.cli.journal import Entry
from seenbefore.cli.outputs import Outputs
from seenbefore.cli.request import Request
from seenbefore.cli.signals import Signals, Stopped
from seenbefore.cli.source import Source, open_source
from seenbefore.cli.state_file import Pipeline, Tracked, reserved
from seenbefore.cli.terminal import Screen, progress_bar, warn
from seenbefore.fleet import Fleet, FleetRun
from seenbefore.tables import Block
from seenbefore.tables.names import listed

# A block leaves many small objects for each key, which hold no cycles and mostly go with the next block.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_MOST_WARNINGS = 20
_CLOSED_PIPE_STATUS = 141  # What a shell reports for a program that SIGPIPE ended.
_LATEST_ROWS, _LEAST_ROWS = 64, 3  # Those that show a fleet's present time.
_SWEEPS = 16  # In the length of `--forget-after`. Looking at every key for each line would be slow.


class _NothingNewError(Exception):
    """Unwinds a run, so that the files which it has open keep what they held."""


def run(request: Request) -> None:
    request.check()
    if request.by:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with Signals() as signals:
        try:
            with reserved(request.state):
                state = Pipeline.open(request)
                _warn_of_unknown_names(request, state)
                job = _Job(request, state, signals)
                outputs = job.follow_feed() if request.live else job.read_files()
        except Stopped as stop:
            if request.live:
                return
            _give_up(f"stopped by {signal.Signals(stop.number).name}", 128 + stop.number)
    if outputs.pipe_closed:
        return
    for line in job.counters.notes(state.rates):
        job.screen.say(line)
    earlier = f", after those in {request.state}" if state.resumed else ""
    job.screen.say(f"Tracked {counted(outputs.rows, 'row')}{earlier}.")
    standings = outputs.standings(state.trackers) if request.by else None
    summary.show_trackers(job.screen, state.trackers, brief=True, standings=standings)
    if len(state.trackers) <= summary.MOST_KEYS_IN_FULL:
        summary.show_events(job.screen, outputs.stories, state.trackers)
    if request.wants_alerts:
        job.screen.heading(counted(outputs.alerts, "alert"))


def _warn_of_unknown_names(request: Request, state: Pipeline) -> None:
    for reason in request.alert_on:
        if reason.startswith(ENTER) and (name := reason.removeprefix(ENTER)) not in state.names:
            warn(f"no regime is named {name!r}, so {reason} raises nothing; `seenbefore regimes` gives names")


def _give_up(cause: str, status: int) -> NoReturn:
    warn(f"{cause}; no file was changed")
    sys.exit(status)


class _Job:
    def __init__(self, request: Request, state: Pipeline, signals: Signals) -> None:
        self._request, self._state, self._signals = request, state, signals
        self.screen = Screen(stderr=bool(request.piped))
        self.counters = summary.CounterDetector()
        self._expiry = None if request.forget_after is None else _KeyExpiry(request.forget_after)
        self._unknown_keys: set[str] = set()

    def follow_feed(self) -> Outputs:
        """Answer each block before reading the next. However the feed ends, what was answered is kept."""
        request, state, metrics = self._request, self._state, None
        with suppress(_NothingNewError), ExitStack() as stack:
            if request.metrics_port is not None:  # First, as the first line may be long in coming.
                from seenbefore.cli.metrics import Metrics, serving

                metrics = Metrics(state.trackers, request.alert_on or DEFAULT, state.alerts)
                address = stack.enter_context(serving(metrics, request.metrics_host, request.metrics_port))
                warn(f"serving metrics at {address}")
            source = stack.enter_context(open_source(request, state, 0, set()))
            # Complete the last feed's last block, in those of its files that this run writes.
            for addition in state.interrupted:
                if os.path.realpath(addition.path) in map(os.path.realpath, request.targets.values()):
                    addition.complete()
            outputs = Outputs(request, state, source.table, stack, metrics)
            for line in summary.columns_taken(source.table, state.model.options["inputs"]):
                warn(line)
            checkpoints = stack.enter_context(Checkpoints(request.state, state))
            with suppress(Stopped):
                for block in source.blocks():
                    with self._signals.held(), checkpoints.changing():
                        outputs.prepare(0, self._track(source, block))
                        outputs.forget(forgotten := self._forget())
                        learn, alerts = not request.no_learn, state.alert_settings
                        checkpoints.record(
                            Entry(block, learn, alerts, outputs.additions, source.is_timed, forgotten)
                        )
                        outputs.deliver()
                    if outputs.pipe_closed:
                        break
                self._signals.hold()
            for line in source.notes():
                warn(line)
            if 0 < source.rows == source.skipped:
                raise _NothingNewError
            if checkpoints.whole:  # A second signal may have cut a block short.
                # With a state, the next feed goes on with the grid.
                if request.state is None and not outputs.pipe_closed and (last := source.finish_grid()):
                    outputs.add(0, last)
                outputs.finish_tables()
            outputs.write_report(state.trackers)
        if outputs.pipe_closed:
            abandon_standard_output()
        return outputs

    def read_files(self) -> Outputs:
        """The outputs and the state take their places only on success."""
        request, state, notes, rows, skipped = self._request, self._state, [], 0, 0
        reached = state.latest_times if request.no_learn else {}
        warned: set[str] = set()
        with suppress(_NothingNewError), ExitStack() as keeping, ExitStack() as stack:
            # It takes its place last, after every output has.
            state_file = None if request.state is None else keeping.enter_context(replacing(request.state))
            show = stack.enter_context(progress_bar(not (request.piped and sys.stdout.isatty())))
            for index, path in enumerate(request.files):
                with open_source(request, state, index, warned) as source:
                    if not index:
                        outputs = Outputs(request, state, source.table, stack)
                    self._read_file(index, source, outputs, show)
                self._require_open_pipe(outputs)
                # Only now, as the encoding may show far down.
                taken = summary.columns_taken(source.table, state.model.options["inputs"])
                notes += [f"{path}: {line}" for line in taken if line not in notes] if index else taken
                notes += source.notes()
                rows, skipped = rows + source.rows, skipped + source.skipped
            self._signals.hold()
            if 0 < rows == skipped:
                notes.append("There is no new row, so no file was changed.")
                raise _NothingNewError
            outputs.finish_tables()
            self._require_open_pipe(outputs)
            trackers = dict(state.trackers)
            if forgotten := self._forget():
                notes.append(f"Forgot {counted(len(forgotten), 'silent key')}: {listed(forgotten)}")
            if state_file is not None:
                state.write_to(state_file)
                state_file.flush()  # A full disk must show before any output takes its place.
            outputs.write_report(trackers)  # Last, as it takes its place at once.
            outputs.forget(forgotten)
            stack.close()
            if reached and all(
                time <= reached.get(key, -math.inf) for key, time in state.latest_times.items()
            ):
                raise _NothingNewError  # Only the past was scored, so the stream stays where it was.
        for line in notes:
            self.screen.say(line)
        return outputs

    def _read_file(self, index: int, source: Source, outputs: Outputs, show: Callable[[float], None]) -> None:
        """Read the next block and write the last while this one is tracked."""
        with ThreadPoolExecutor(2) as pool:
            blocks = source.blocks()
            reading, writing = pool.submit(next, blocks, None), pool.submit(lambda: None)
            while (block := reading.result()) is not None and not outputs.pipe_closed:
                done = (index + (source.table.progress or 0)) / len(self._request.files)
                reading = pool.submit(next, blocks, None)
                tracked = self._track(source, block)
                writing.result()
                writing = pool.submit(outputs.add, index, tracked)
                show(done)
            writing.result()
        if last := source.finish_grid():
            outputs.add(index, last)

    def _require_open_pipe(self, outputs: Outputs) -> None:
        if outputs.pipe_closed:
            abandon_standard_output()
            if len(self._request.targets) == 1:
                sys.exit(0)  # As under `| head`, whose user has all that they wanted.
            _give_up("an output was closed before the end", _CLOSED_PIPE_STATUS)

    def _track(self, source: Source, block: Block) -> Tracked:
        tracked = source.track(block)
        self.counters.watch(tracked.runs)
        if isinstance(result := tracked.result, FleetRun):
            if self._request.no_learn:
                self._warn_of_unknown_keys(result)
            if self._expiry is not None:
                self._expiry.watch(result)
        return tracked

    def _forget(self) -> list[str]:
        if self._expiry is None or not isinstance(self._state.model, Fleet):
            return []
        self._state.forget(keys := self._expiry.expired(self._state.model))
        return keys

    def _warn_of_unknown_keys(self, result: FleetRun) -> None:
        for key in result.positions.keys() - result.runs.keys() - self._unknown_keys:
            if len(self._unknown_keys) < _MOST_WARNINGS:
                self._unknown_keys.add(key)
                warn(f"nothing has been learned for the key {key!r}, so --no-learn leaves its rows unscored")


class _KeyExpiry:
    """Finds the keys that `--forget-after` drops.

    The present is the median time of the keys in the latest rows, so that one bad clock cannot move it.
    """

    def __init__(self, length: object) -> None:
        self._length = seconds_in("--forget-after", length)
        self._latest: deque[str] = deque(maxlen=_LATEST_ROWS)
        self._swept = -math.inf

    def watch(self, result: FleetRun) -> None:
        runs = {key: run for key, run in result.runs.items() if len(run)}
        if runs and all(run.stamps is None for run in runs.values()):
            raise InputError("--forget-after needs times, and these rows have none; name them with --time")
        ends = ((row, key) for key in runs for row in result.positions[key][-_LATEST_ROWS:].tolist())
        self._latest.extend(key for _, key in sorted(ends))

    def expired(self, fleet: Fleet) -> list[str]:
        times = [
            time for key in set(self._latest) if not math.isnan(time := fleet[key].timeline.settled_time)
        ]
        if len(self._latest) < _LEAST_ROWS or not times:
            return []
        if abs((now := median_low(times)) - self._swept) < self._length / _SWEEPS:
            return []
        self._swept, heard = now, set(self._latest)
        others = {key: one.timeline.settled_time for key, one in fleet.items() if key not in heard}
        far = max(FAR_LEAP_SECONDS, FAR_LEAP_STEPS * self._length)
        if len(times) == 1 and not any(time > now - far for time in others.values()):
            return []  # No other key bears this one's clock out.
        return [key for key, time in others.items() if time < now - self._length]
