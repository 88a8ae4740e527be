"""The kernel's records declare much of the saved format, which an edit to them must not change unnoticed."""

import json
from pathlib import Path

import seenbefore as sb
from seenbefore.kernel.step import FIELDS
from seenbefore.state import durable
from seenbefore.state.memory.layout import settings

GROUPS = [name for name in vars(durable) if name.endswith("ARRAYS")]


def test_the_durable_arrays_keep_their_names_types_and_axes():
    found = {
        name: [group, array.kind, *array.axes]
        for group in GROUPS
        for name, array in getattr(durable, group).items()
    }
    assert found == json.loads(Path(__file__).with_name("format.json").read_text()), "This is a new format."


def test_no_two_fields_are_saved_under_one_name():
    names = [field.saved for field in FIELDS.values() if field.saved]
    assert len(names) == len(set(names))


def test_the_options_give_a_value_to_exactly_the_fields_that_are_declared_settings():
    tracker = sb.Tracker()
    tracker.update(1.0)
    declared = {path for path, field in FIELDS.items() if field.role == "setting"}
    assert settings(tracker.stream.state.shape).keys() == declared
