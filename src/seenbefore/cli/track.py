"""`seenbefore track`: tables in, through the tracker, to the outputs."""

import gc
import math
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TYPE_CHECKING, NoReturn

from seenbefore._utils.atomic import replacing
from seenbefore._utils.errors import InputError
from seenbefore._utils.files import abandon_standard_output
from seenbefore._utils.wording import counted
from seenbefore.alerts.reasons import ENTER
from seenbefore.cli import rates, summary
from seenbefore.cli import state_file as saved
from seenbefore.cli.channels import ChannelWatch
from seenbefore.cli.checkpoints import Checkpoints
from seenbefore.cli.climbing import Climbing
from seenbefore.cli.journal import Entry
from seenbefore.cli.outputs import Outputs, Tracked
from seenbefore.cli.request import Request
from seenbefore.cli.retention import Retention
from seenbefore.cli.signals import Signals, Stopped
from seenbefore.cli.source import Passage
from seenbefore.cli.state_file import Saved
from seenbefore.cli.terminal import Screen, progress_bar, warn
from seenbefore.fleet import Fleet, FleetRun
from seenbefore.tables import Block, Table
from seenbefore.tables.names import listed

if TYPE_CHECKING:
    from seenbefore.cli.metrics import Metrics

# Each call to a key's tracker has a fixed cost, so a fleet's blocks are joined until that is small.
_ROWS_A_KEY = 1000
_MOST_JOINED_CELLS = 24_000_000
_CELLS_BESIDE_CHANNELS = 7  # A row's time, key and results.
# A block leaves many small objects for each key, which hold no cycles and mostly go with the next block.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_MOST_WARNINGS = 20
_CLOSED_PIPE_STATUS = 141  # What a shell reports for a program that SIGPIPE ended.


class _NothingNewError(Exception):
    """Unwinds a run, so that the files which it has open keep what they held."""


def run(request: Request) -> None:
    request.check()
    if request.by:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with Signals() as signals:
        try:
            with saved.reserved(request.state):
                state = Saved.open(
                    request.state,
                    request.options,
                    keyed=bool(request.by),
                    every=request.every,
                    rate=request.rate,
                    template=request.template,
                )
                _warn_of_unknown_names(request, state)
                job = _Job(request, state, signals)
                outputs = job.follow_feed() if request.live else job.read_files()
        except Stopped as stop:
            if request.live:
                return
            _give_up(f"stopped by {signal.Signals(stop.number).name}", 128 + stop.number)
    if outputs.pipe_closed:
        return
    for line in (*rates.notes(state.rates), *job.climbing.notes(state.rates.columns if state.rates else ())):
        job.screen.say(line)
    earlier = f", after those in {request.state}" if state.resumed else ""
    job.screen.say(f"Tracked {counted(outputs.rows, 'row')}{earlier}.")
    summary.show_trackers(job.screen, state.trackers, brief=True, standings=outputs.standings)
    summary.show_events(job.screen, outputs.latest, outputs.events)
    if request.wants_alerts:
        job.screen.heading(counted(outputs.alerts, "alert"))


def _warn_of_unknown_names(request: Request, state: Saved) -> None:
    for reason in request.alert_on:
        if reason.startswith(ENTER) and (name := reason.removeprefix(ENTER)) not in state.names:
            warn(f"no regime is named {name!r}, so {reason} raises nothing; `seenbefore regimes` gives names")


def _give_up(cause: str, status: int) -> NoReturn:
    warn(f"{cause}; no file was changed")
    sys.exit(status)


class _Job:
    def __init__(self, request: Request, state: Saved, signals: Signals) -> None:
        self._request, self._state, self._signals = request, state, signals
        self.screen = Screen(stderr=bool(request.piped))
        self.climbing = Climbing()
        self._retention = None if request.forget_after is None else Retention(request.forget_after)
        self._unknown_keys: set[str] = set()
        self._channels = ChannelWatch(request, state)

    def follow_feed(self) -> Outputs:
        """Answer each block before reading the next. However the feed ends, what was answered is kept."""
        with suppress(_NothingNewError), ExitStack() as stack:
            metrics = self._serve_metrics(stack)  # First, as the first line may be long in coming.
            table = stack.enter_context(self._open(0))
            self._channels.open(table, self._request.files[0])
            self._complete_outputs()
            outputs = Outputs(self._request, self._state, table, stack, metrics)
            for line in summary.columns_taken(table, self._state.model.options["inputs"]):
                warn(line)
            checkpoints = stack.enter_context(Checkpoints(self._request.state, self._state))
            passage = Passage(self._request, self._state, table, 0)
            with suppress(Stopped):
                for block in passage.held_back(table.blocks()):
                    with self._signals.held(), checkpoints.changing():
                        outputs.prepare(self._track(0, passage, block))
                        entry = self._entry(passage, block, outputs)
                        outputs.forget(forgotten := self._forget())
                        checkpoints.record(entry._replace(forgotten=forgotten))
                        outputs.deliver()
                    if outputs.pipe_closed:
                        break
                self._signals.hold()
            for line in passage.finish():
                warn(line)
            if 0 < passage.rows == passage.skipped:
                raise _NothingNewError
            if checkpoints.whole:  # A second signal may have cut a block short.
                if self._request.state is None and not outputs.pipe_closed:  # Else the next feed goes on.
                    self._finish_grid(0, outputs)
                outputs.finish_tables()
            outputs.write_report(self._state.trackers)
        if outputs.pipe_closed:
            abandon_standard_output()
        return outputs

    def _serve_metrics(self, stack: ExitStack) -> "Metrics | None":
        request = self._request
        if request.metrics_port is None:
            return None
        try:
            from seenbefore.cli.metrics import Metrics, serving
        except ModuleNotFoundError as error:
            raise InputError(str(error)) from None
        metrics = Metrics(self._state.trackers, request.alert_reasons)
        address = stack.enter_context(serving(metrics, request.metrics_host, request.metrics_port))
        warn(f"serving metrics at {address}")
        return metrics

    def _complete_outputs(self) -> None:
        """Finish the last feed's last block, in those of its files that this run was asked to write."""
        targets = set(map(os.path.realpath, self._request.targets.values()))
        for addition in self._state.interrupted:
            if os.path.realpath(addition.path) in targets:
                addition.complete()

    def _entry(self, passage: Passage, block: Block, outputs: Outputs) -> Entry:
        learn = not self._request.no_learn
        return Entry(
            block,
            learn,
            self._state.alert_settings,
            outputs.additions,
            passage.is_timed,
        )

    def read_files(self) -> Outputs:
        """Read the next block and write the last while this one is tracked. Files appear only on success."""
        request, notes, passages = self._request, [], []
        reached = self._state.latest_times if request.no_learn else {}
        with suppress(_NothingNewError), ExitStack() as keeping, ExitStack() as stack:
            # It takes its place last, after every output has.
            state_file = None if request.state is None else keeping.enter_context(replacing(request.state))
            show = stack.enter_context(progress_bar(not (request.piped and sys.stdout.isatty())))
            for index, path in enumerate(request.files):
                with self._open(index) as table, ThreadPoolExecutor(2) as pool:
                    self._channels.open(table, path)
                    if not index:
                        outputs = Outputs(request, self._state, table, stack)
                    passage = Passage(request, self._state, table, index)
                    blocks = passage.held_back(self._joined(table))
                    reading = pool.submit(next, blocks, None)
                    writing: Future[None] = pool.submit(lambda: None)
                    while (block := reading.result()) is not None and not outputs.pipe_closed:
                        done = (index + (table.progress or 0)) / len(request.files)
                        reading = pool.submit(next, blocks, None)
                        tracked = self._track(index, passage, block)
                        writing.result()
                        writing = pool.submit(outputs.add, tracked)
                        show(done)
                    writing.result()
                    self._finish_grid(index, outputs)
                self._require_open_pipe(outputs)
                # Only now, as the encoding may show far down.
                taken = summary.columns_taken(table, self._state.model.options["inputs"])
                notes += [f"{path}: {line}" for line in taken if line not in notes] if index else taken
                notes += passage.finish()
                passages.append(passage)
            self._signals.hold()
            if 0 < sum(one.rows for one in passages) == sum(one.skipped for one in passages):
                notes.append("There is no new row, so no file was changed.")
                raise _NothingNewError
            outputs.finish_tables()
            self._require_open_pipe(outputs)
            trackers = dict(self._state.trackers)
            if forgotten := self._forget():
                notes.append(f"Forgot {counted(len(forgotten), 'silent key')}: {listed(forgotten)}")
            if state_file is not None:
                self._state.write_to(state_file)
                state_file.flush()  # A full disk must show before any output takes its place.
            outputs.write_report(trackers)  # Last, as it takes its place at once.
            outputs.forget(forgotten)
            stack.close()
            if reached and all(
                time <= reached.get(key, -math.inf) for key, time in self._state.latest_times.items()
            ):
                raise _NothingNewError  # Only the past was scored, so the stream stays where it was.
        for line in notes:
            self.screen.say(line)
        return outputs

    def _require_open_pipe(self, outputs: Outputs) -> None:
        if outputs.pipe_closed:
            abandon_standard_output()
            if len(self._request.targets) == 1:
                sys.exit(0)  # As under `| head`, whose user has all that they wanted.
            _give_up("an output was closed before the end", _CLOSED_PIPE_STATUS)

    def _open(self, index: int) -> AbstractContextManager[Table]:
        request = self._request
        options = request.reading | {"known": self._state.heading}
        return rates.open_with_totals(request.files[index], self._state.rates, on_malformed=warn, **options)

    def _joined(self, table: Table) -> Iterator[Block]:
        if not table.key_columns:
            yield from table.blocks()
            return
        most = _MOST_JOINED_CELLS // (len(table.channels) + _CELLS_BESIDE_CHANNELS)
        waiting: list[Block] = []
        keys = 0
        for block in table.blocks():
            waiting.append(block)
            keys = max(keys, 0 if block.keys is None else block.keys.n_unique())
            if sum(map(len, waiting)) >= min(most, _ROWS_A_KEY * keys):
                yield Block.joined(waiting)
                waiting = []
        if waiting:
            yield Block.joined(waiting)

    def _track(self, index: int, passage: Passage, block: Block) -> Tracked:
        tracked, result, _ = passage.track(block)
        self._channels.follow(block)
        if isinstance(result, FleetRun):
            if self._request.no_learn:
                self._warn_of_unknown_keys(result)
            if self._retention is not None:
                self._retention.watch(result)
        self.climbing.watch(saved.runs_of(result))
        return Tracked(index, tracked, result)

    def _finish_grid(self, index: int, outputs: Outputs) -> None:
        last = self._state.finish_grid(
            learn=not self._request.no_learn, quantiles=self._request.quantiles or None
        )
        if last is not None:
            outputs.add(Tracked(index, last.block, last.result))

    def _forget(self) -> list[str]:
        if self._retention is None or not isinstance(self._state.model, Fleet):
            return []
        self._state.forget(keys := self._retention.expired(self._state.model))
        return keys

    def _warn_of_unknown_keys(self, result: FleetRun) -> None:
        for key in result.positions.keys() - result.runs.keys() - self._unknown_keys:
            if len(self._unknown_keys) < _MOST_WARNINGS:
                self._unknown_keys.add(key)
                warn(f"nothing has been learned for the key {key!r}, so --no-learn leaves its rows unscored")
