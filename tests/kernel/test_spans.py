"""Fields that are kept as a struct of arrays are the same numbers to Python, to one record and to eight."""

import numba
import numpy as np
import pytest

from seenbefore.kernel.simd.lanes import WIDTH, count_lanes, is_number, lanes_from
from seenbefore.kernel.simd.memory import SOA, Layout, array_of, record, record_at, view
from seenbefore.kernel.simd.spans import part, vector_at

ROOT = record(items=array_of("test_items", record(given=SOA, place=np.int64, doubled=SOA)))


@numba.njit
def fill(address, values):
    """Gives how many lanes held a number before."""
    items, numbers = view(record_at(address, ROOT).items), 0
    for first in range(0, len(items), WIDTH):
        eight = vector_at(items, first)
        numbers += count_lanes(is_number(eight.given))
        eight.given = lanes_from(values, first)
    rest = part(items, 1, len(items) - 1)
    for index in range(len(rest)):
        rest[index].place, rest[index].doubled = index + 1, 2 * rest[index].given
    return numbers


@pytest.mark.parametrize("count", [1, 7, 8, 9, 17])
def test_fields_in_a_struct_of_arrays(count):
    layout, values = Layout(ROOT, {"items": count}), np.arange(count + 8.0)
    memory = layout.allocate()
    assert fill(memory.ctypes.data, values[:count]) == count
    assert fill(memory.ctypes.data, values[:count]) == count  # Nothing was read past the end.
    found = layout.numbers(memory)
    assert found["items.given"].tolist() == found["items.place"].tolist() == list(range(count))
    assert found["items.doubled"].tolist() == list(range(0, 2 * count, 2))
