"""Many streams in one table, with a tracker for each key."""

import io
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_FLEET_BYTES
from seenbefore.fleet.groups import FleetRun, Groups, KeyResult, checked_threads
from seenbefore.io.channels import Channels
from seenbefore.io.keys import key_names, key_text, keyed_frame, read_keyed
from seenbefore.io.rows import Rows
from seenbefore.io.time_warnings import warn_of_times
from seenbefore.io.times.history import RECENT_ROWS
from seenbefore.io.times.keyed import admit_key
from seenbefore.io.times.reading import Reading
from seenbefore.run import Run
from seenbefore.state import envelope
from seenbefore.tracker import updates
from seenbefore.tracker.stream import Stream, require_room
from seenbefore.tracker.tracker import Model, Tracker

_PYTHON_BYTES = 56_000  # The most that a tracker holds beside the kernel's memory: views, names and times.
# Packing so many bytes takes about as long as tracking a row. A key that gets too few rows stays unpacked.
_PACKED_BYTES_A_ROW = 32_000
_SIZE_BYTES = 8  # Before each key's saved state.


class Fleet(Mapping[str, Tracker], Model):
    """A tracker for each key, made when the key first appears. Keys are told apart as text.

    Args:
        threads: How many keys are tracked at once. By default, one for each core.
        template: Each new key starts from this tracker's memory as it now is, and takes its options.
        options: Those of `Tracker`.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 5], 200) + np.random.default_rng(0).normal(size=800)
        >>> fleet = sb.Fleet()
        >>> run = fleet.update_many(watts, by=["pump"] * 400 + ["fan"] * 400)
        >>> {key: len(tracker.regimes) for key, tracker in fleet.items()}
        {'pump': 2, 'fan': 1}
    """

    def __init__(
        self, *, threads: int | None = None, template: Tracker | None = None, **options: Any
    ) -> None:
        self._threads = checked_threads(threads)
        self._start = starting_from(template, options)
        self._start.stream.pack()  # New keys then share it, until their first rows.
        self.options, self._channels = self._start.options, self._start.schema
        self.reading = self._start.timeline.reading
        """How the times are read, which every key shares."""
        self._trackers: dict[str, Tracker] = {}
        self._lock = threading.RLock()

    def __getitem__(self, key: Any) -> Tracker:
        return self._trackers[key_text(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._trackers)

    def __len__(self) -> int:
        return len(self._trackers)

    def __repr__(self) -> str:
        return f"<Fleet: {len(self):,} keys, {len(self.channels)} channels>"

    @property
    def schema(self) -> Channels:
        return self._channels

    @property
    def has_template(self) -> bool:
        return bool(self._start.channels)

    @property
    def template(self) -> Tracker | None:
        """A copy of the tracker that each new key starts as."""
        return copy(self._start) if self.has_template else None

    def update_many(
        self,
        rows: Any,
        *,
        by: Any,
        time: Any = None,
        channels: Sequence[str] | None = None,
        learn: bool = True,
        quantiles: ArrayLike | None = None,
    ) -> FleetRun:
        """Track each key's rows in the order given, going on from earlier calls.

        `by` names one or more of a frame's columns, or holds a key for each row. With several columns a key
        is a tuple, which is listed as text like `north,7`. The rest is as for `Tracker.update_many`.
        """
        keys = None
        if names := key_names(rows, by):
            frame = keyed_frame(rows, names, time)  # A lazy frame is collected only once.
            rows, keys = frame.to_native(), frame[np.arange(len(frame)), names]
        read, positions = read_keyed(rows, by, time, channels, self._channels)
        with self._lock:
            if not learn and not (self._trackers or self.has_template):
                raise InputError("learn=False needs a fleet that has learned something; give it rows first")
            read = read._replace(stamps=read.stamped(self.reading))
            groups = Groups(read, positions, self._channels, learn, quantiles)
            if learn:
                self._require_admissible(groups)
            # A message with no value, such as a status line, founds no key.
            unknown = (key for key in positions if key not in self._trackers)
            new = [key for key in unknown if not np.isnan(groups.values[positions[key]]).all()]
            require_room(self._start.stream.options, self._channels, groups.channels)
            if (new and (learn or self.has_template)) or len(groups.channels.names) > len(self.columns) > 0:
                self._require_room(len(self) + len(new), groups)
                self._trackers.update((key, copy(self._start)) for key in new)
            are_first = not self.channels
            if positions:
                self._share(groups.channels)
                self.reading = self.reading if read.stamps is None else read.stamps.reading
            result = self._track(groups, learn)
        result.key_columns = keys
        warn_of_times(read, result.skipped, result.set_back, are_first=are_first)
        return result

    def _share(self, channels: Channels) -> None:
        """New channels and words are also those of the template, and of keys that have no rows just now."""
        earlier, self._channels = self._channels, channels
        if (channels.names, channels.words) != (earlier.names, earlier.words):
            for tracker in (self._start, *self._trackers.values()):
                with _unpacked(tracker) as stream:
                    if stream.state is not None:
                        stream.set_channels(_of_key(channels))

    def _track(self, groups: Groups, learn: bool) -> FleetRun:
        channels = _of_key(groups.channels)
        runs: dict[str, Run] = {}

        def track_key(key: str, rows: Rows) -> KeyResult | None:
            if (tracker := self._trackers.get(key)) is None:
                return None
            with (stream := tracker.stream).lock:
                run = runs[key] = updates.track(stream, rows, channels, learn, groups.levels)
                if stream.state is not None and len(run) * _PACKED_BYTES_A_ROW >= stream.state.memory.nbytes:
                    stream.pack()
            kept = run.kept if run.skipped else None
            return KeyResult(run.results, run.predictions, kept, run.set_back, run.names)

        result = groups.track(track_key, self._threads)
        result.runs = {key: runs[key] for key in groups.positions if key in runs}
        return result

    def _require_admissible(self, groups: Groups) -> None:
        """Refuse what any key's timeline would, before one has changed. Only a long one can refuse."""
        if groups.stamps is None or groups.stamps.extent == "unchecked":
            return
        for key, rows in groups.positions.items():
            tracker = self._trackers.get(key)
            if len(rows) > 1 and len(rows) + (0 if tracker is None else tracker.rows) > RECENT_ROWS:
                timeline = None if tracker is None else tracker.timeline
                admit_key(key, timeline, rows, groups.stamps, groups.values, True)

    def _require_room(self, keys: int, groups: Groups) -> None:
        most = MAX_FLEET_BYTES // (groups.opening_state(self._start).memory.nbytes + _PYTHON_BYTES)
        if keys > most:
            raise InputError(
                f"there are {keys:,} keys, and {most:,} trackers like these fill the limit of "
                f"{MAX_FLEET_BYTES >> 20:,} MB; split the fleet or lower remember"
            )

    def forget(self, keys: Any) -> None:
        """Drop the trackers of a key, or of a list or set of keys. One that comes back starts afresh."""
        is_one = isinstance(keys, str | tuple) or not isinstance(keys, Iterable)
        with self._lock:
            texts = [key_text(key) for key in ([keys] if is_one else keys)]
            if isinstance(keys, tuple) and texts[0] not in self._trackers:  # So it is several keys.
                texts = list(map(key_text, keys))
            for text in texts:
                self._trackers.pop(text, None)

    def restart(self, *, skip_seen: bool = False) -> None:
        """Begin a new recording for every key, as `Tracker.restart` does."""
        with self._lock:
            for tracker in self._trackers.values():
                with _unpacked(tracker) as stream:
                    stream.restart(skip_seen)
            self.reading = self.reading.restarted()

    def write_to(self, file: BinaryIO, added: envelope.Header) -> None:
        with self._lock:
            header = {"holds": "fleet", "options": self.options, **self._channels.to_json(), **added}
            header |= {"keys": list(self), "reading": self.reading, "template": self.has_template}
            trackers = [*self._trackers.values(), *[self._start] * self.has_template]
            states = (tracker.stream.saved or tracker.to_bytes() for tracker in trackers)
            sized = (len(state).to_bytes(_SIZE_BYTES, "little") + state for state in states)
            envelope.write(file, header, sized)

    @classmethod
    def read_from(cls, header: envelope.Header, body: envelope.Body) -> Self:
        if header.get("holds") != "fleet":
            raise InputError(f"the state holds a {header.get('holds')}, not a fleet")
        with envelope.refusing_damage():
            fleet, keys = cls(**header["options"]), list(map(str, header["keys"]))
            fleet._channels = Channels.from_json(header, fleet.options["inputs"])
            fleet.reading = Reading.from_json(header.get("reading", Reading()))
        fleet._trackers = {key: fleet._next_tracker(f"key {key!r}", body) for key in keys}
        if header.get("template"):
            fleet._start = fleet._next_tracker("the template", body)
        if body.left or len(fleet) != len(keys):
            raise InputError("the state is damaged: its keys do not match its contents")
        return fleet

    def _next_tracker(self, owner: str, body: envelope.Body) -> Tracker:
        try:
            with envelope.refusing_damage():
                state = body.read(int.from_bytes(body.read(_SIZE_BYTES), "little"))
            tracker = Tracker.read_from(*envelope.read(io.BytesIO(state)), source=state)
        except InputError as error:
            raise InputError(f"{owner}: {error}") from None
        if tracker.options != self.options or len(tracker.channels) not in (0, len(self.channels)):
            raise InputError(f"the state is damaged: {owner} differs in its options or channels")
        tracker.stream.channels = tracker.schema._replace(is_shared=True)
        tracker.stream.pack()
        return tracker


def starting_from(template: Tracker | None, options: dict[str, Any]) -> Tracker:
    """The tracker that each new key begins as a copy of."""
    fresh = Tracker(**options)
    if template is None:
        return fresh
    if not isinstance(template, Tracker):
        raise InputError(f"a template must be a Tracker, not a {type(template).__name__}")
    for name in options:
        if (own := template.options[name]) != fresh.options[name]:
            raise InputError(f"the template has {name}={own!r}, not {options[name]!r}; leave {name} out")
    return template.as_template()


@contextmanager
def _unpacked(tracker: Tracker) -> Iterator[Stream]:
    """For a change to every key, which leaves each as small as it was."""
    with (stream := tracker.stream).lock:
        was_packed = stream.is_packed
        yield stream
        if was_packed:
            stream.pack()


def _of_key(channels: Channels) -> Channels:
    """It is the fleet that reads frames, so a key's tracker knows only the names and words."""
    return channels._replace(time=None, left_out=(), is_shared=True)
