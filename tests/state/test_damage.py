"""A damaged state is refused. If its checksum has been made right, it is refused, or still gives numbers."""

import copy
import hashlib
import json
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from states import make

import seenbefore as sb
from seenbefore.state import durable, envelope

FIRST = Path(make.__file__).parent / "0.1.0"
REALS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 0.5, 1.0, 7.0, 5e-324, 1e-300, 1e15, 1e119, 1e299, -1e299]
WHOLES = [-(2**63), -2, -1, 0, 1, 2, 9, 10**6, 2**53, 2**63 - 1]
LATER = make.rows([12, 0, 24, -30], 3, seed=1)
LATER[[40, 200], 1] = np.nan


@cache
def saved():
    return make.correlated().to_bytes()


def split(data):
    """As the manual describes it, and with no migration."""
    version, length = struct.unpack_from("<II", data, 16)
    return version, json.loads(data[24 : 24 + length]), bytearray(data[24 + length : -32])


def signed(version, header, body):
    text = json.dumps(header).encode()
    content = b"seenbefore state" + struct.pack("<II", version, len(text)) + text + bytes(body)
    return content + hashlib.sha256(content).digest()


def with_arrays(data, **changes):
    """The arrays that a header lists, and a function that saves them as they then are."""
    version, header, body = split(data)
    return durable.decode(header["arrays"], body)[0], lambda: signed(version, header | changes, body)


def with_working_tier():
    version, header, body = split(saved())
    state, end = sb.Tracker.from_bytes(saved()).stream.state, durable.decode(header["arrays"], body)[1]
    return {path: state[path] for path in state.paths}, lambda: signed(
        version, header, body[:end] + state.dump()
    )


TIERS = {
    "format 1": lambda: with_arrays((FIRST / "correlated.state").read_bytes()),
    "durable": lambda: with_arrays(saved(), model="another"),
    "working": with_working_tier,
}


def is_refused_or_gives_numbers(data):
    try:
        tracker = sb.Tracker.from_bytes(data)
    except sb.InputError:
        return True
    regimes = [np.append(regime.mean, regime.covariance) for regime in tracker.regimes]
    frozen, run = copy.copy(tracker).update_many(LATER, learn=False), tracker.update_many(LATER)
    # A channel is unscored until it has been seen to vary, and the damage may say that none has.
    scored = [run] if np.isnan(frozen.log_density).all() else [run, frozen]
    outputs = [*(one.log_density[3:] for one in scored), *regimes]
    outputs += [field for one in (run, frozen) for field in (one.probability, one.anomaly)]
    return np.isfinite(np.concatenate(outputs)).all() and (run.regime >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("tier", TIERS)
def test_every_array_filled_with_every_odd_value(tier):
    (arrays, save), failures = TIERS[tier](), []
    for name, array in arrays.items():
        before = array.copy()
        for value in REALS if array.dtype.kind == "f" else WHOLES:
            array[...] = value
            if not is_refused_or_gives_numbers(save()):
                failures.append((name, value))
        array[...] = before
    assert not failures, failures


@pytest.mark.slow
@pytest.mark.parametrize("tier", TIERS)
@settings(max_examples=200)
@given(data=st.data())
def test_a_few_values_changed_at_random(tier, data):
    arrays, save = TIERS[tier]()
    for _ in range(data.draw(st.integers(1, 3))):
        array = arrays[data.draw(st.sampled_from([name for name in arrays if arrays[name].size]))]
        reals = st.sampled_from(REALS) | st.floats()
        wholes = st.sampled_from(WHOLES) | st.integers(-3, 30)
        array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(
            reals if array.dtype.kind == "f" else wholes
        )
    assert is_refused_or_gives_numbers(save())


@pytest.mark.parametrize(
    ("tier", "name", "value"),
    [
        ("format 1", "row.channels.spread", np.nan),
        ("format 1", "labels.banks.levels.moments.variance", -1),
        ("format 1", "density.stored", 10**6),
        ("format 1", "labels.ledger.current", 10**6),
        ("durable", "regimes.variances", -1),
        ("durable", "regimes.name", 2),
        ("durable", "next_id", 1),
        ("durable", "posteriors.correlations", -0.9),
    ],
)
def test_an_impossible_value_is_refused(tier, name, value):
    arrays, save = TIERS[tier]()
    sb.Tracker.from_bytes(save())
    arrays[name][...] = value
    with pytest.raises(sb.InputError, match="damaged"):
        sb.Tracker.from_bytes(save())


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("row.channels.spread", np.nan),
        ("density.outlier_rate", 2),
        ("labels.histories.values", np.inf),
        # The kernel finds its way through its memory by these.
        ("density.stored", 6),
        ("labels.chunk_rows", 16),
        ("labels.chunk_rows", -1),
        ("labels.shown", 10),
        ("labels.running", 11),
        ("labels.running", 0),
        ("labels.reservoir.offered", -1),
        ("labels.reservoir.samples.count", 65),
        ("labels.scales.filled", 1),
        ("labels.scales.block_start", 1201),
        ("labels.scales.leader", 16),
        ("labels.scales.leader", -1),
        ("labels.scales.banks_in_use", 3),
        ("labels.scales.banks_in_use", 1),
        ("labels.scales.banks.weight", 0.5),
        ("labels.scales.banks.start", 1201),
        ("labels.scales.visits.current", 7),
        ("labels.scales.visits.current", 6),
        ("labels.scales.visits.held", 0),
        ("labels.scales.visits.regimes.name", 0),
    ],
)
def test_an_impossible_working_tier_gives_way_to_the_durable_one(path, value, caplog):
    arrays, save = with_working_tier()
    arrays[path][...] = value
    opened = sb.Tracker.from_bytes(save())
    assert "rebuilt" in caplog.text
    assert opened.to_bytes() == sb.Tracker.from_bytes(TIERS["durable"]()[1]()).to_bytes()


def test_a_working_tier_cannot_set_the_links_between_arrays(caplog):
    version, header, body = split(saved())
    memory, end = (
        sb.Tracker.from_bytes(saved()).stream.state.memory,
        durable.decode(header["arrays"], body)[1],
    )
    every_word = np.packbits(np.ones(memory.size // 8, bool)).tobytes() + memory.tobytes()
    sb.Tracker.from_bytes(signed(version, header, body[:end] + every_word))
    assert "layout" in caplog.text


def test_the_durable_tier_is_checked_even_when_it_is_not_needed():
    arrays, save = with_arrays(saved())
    arrays["regimes.means"][0, 0] = np.nan
    with pytest.raises(sb.InputError, match=r"regimes\.means holds nan"):
        sb.Tracker.from_bytes(save())


ODD_JSON = [None, True, -1, 1e400, "x", [], [[]], [1, 2, 3], {}, {"1": {"microseconds": 1e30}}, {"1": [2]}]


@pytest.mark.parametrize("released", [True, False])
def test_any_header_field_may_be_absent_or_of_any_type(released):
    version, header, body = split((FIRST / "correlated.state").read_bytes() if released else saved())
    for field in header:
        without = {name: value for name, value in header.items() if name != field}
        for changed in (without, *(without | {field: value} for value in ODD_JSON)):
            assert is_refused_or_gives_numbers(signed(version, changed, body)), changed.get(field)


def test_a_fleet_must_agree_with_its_trackers():
    version, header, body = split(make.fleet().to_bytes())
    size = int.from_bytes(body[:8], "little")
    for change in (
        {"keys": ["same", "same"]},
        {"keys": ["one"]},
        {"keys": [*header["keys"], "more"]},
        {"template": True},
        {"channels": ["a", "b"]},
        {"options": header["options"] | {"remember": 9}},
    ):
        with pytest.raises(sb.InputError, match="damaged"):
            sb.Fleet.from_bytes(signed(version, header | change, body))
    for wrong in (size - 1, size + 1, 2**64 - 1):
        with pytest.raises(sb.InputError, match="damaged"):
            sb.Fleet.from_bytes(signed(version, header, wrong.to_bytes(8, "little") + body[8:]))


def test_a_released_fleet_must_agree_with_its_sizes():
    version, header, body = split((FIRST / "fleet.state").read_bytes())
    first, second = header["sizes"]
    for sizes in (
        [first],
        [first - 1, second + 1],
        [-1, first + second + 1],
        [first + 0.0, second],
        "ab",
        None,
    ):
        with pytest.raises(sb.InputError, match="damaged"):
            sb.Fleet.from_bytes(signed(version, header | {"sizes": sizes}, body))


@pytest.mark.parametrize(
    "place",
    [
        None,
        {"baseline": []},
        {"last_alert": "soon", "baseline": []},
        {"last_alert": 1, "width": 2},
        {"last_alert": 1, "open": [{}]},
        {"last_alert": 1, "closed": [{"reason": "spike"}]},
        {"last_alert": 1, "wear": {"reported": {}, "regimes": [[0, [0], [[1]], 32, 0]]}},
        {"last_alert": 1, "patterns": {"next_id": 0, "patterns": [{"id": 3}]}},
    ],
)
def test_impossible_alerts_are_refused(place):
    alerts = sb.Alerts()
    with pytest.raises(sb.InputError):
        alerts.resume(place)
        alerts.update(sb.Tracker().update_many([1, 2, 3]))


@given(st.data())
def test_a_cut_or_a_changed_byte_is_refused(data):
    state = bytearray(saved())
    at = data.draw(st.integers(0, len(state) - 1))
    with pytest.raises(sb.InputError):
        sb.Tracker.from_bytes(state[:at])
    state[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(sb.InputError):
        sb.Tracker.from_bytes(state)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(sb.InputError, match="newer"):
        sb.Tracker.from_bytes(signed(envelope.VERSION + 1, *split(saved())[1:]))
