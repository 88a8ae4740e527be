"""The functions on lanes, against NumPy's and SciPy's."""

import numba
import numpy as np
from scipy.special import poch

from seenbefore.kernel.simd import elementary
from seenbefore.kernel.simd.lanes import WIDTH, lanes, store


def on_lanes(function, values):
    @numba.njit
    def apply(rows):
        for row in rows:
            store(row, function(lanes(row)))

    rows = np.array(values, float).reshape(-1, WIDTH)
    apply(rows)
    return rows.ravel()


def test_log():
    values = np.r_[np.geomspace(1e-300, 1e300, 4000), np.linspace(0.5, 2, 4000)]
    np.testing.assert_allclose(on_lanes(elementary.log, values), np.log(values), rtol=1e-14, atol=2e-14)


def test_exp_is_accurate_and_then_zero():
    values = np.linspace(-249, 700, 8000)
    np.testing.assert_allclose(on_lanes(elementary.exp, values), np.exp(values), rtol=2e-13)
    assert not on_lanes(elementary.exp, [-251, -1e3, -1e300, -np.inf] * 2).any()


def test_gamma_ratio():
    degrees = np.geomspace(3, 1e8, 800)
    found = on_lanes(elementary.squared_gamma_ratio, degrees)
    np.testing.assert_allclose(found, poch(degrees / 2, 0.5) ** -2, rtol=1e-7)


def test_arithmetic_on_lanes_compiles_to_vector_instructions():
    @numba.njit
    def apply(row):
        store(row, elementary.exp(elementary.log(lanes(row))))

    apply(np.ones(WIDTH))
    code = apply.inspect_llvm(apply.signatures[0])
    assert f"fdiv contract <{WIDTH} x double>" in code
    assert "fmul contract double" not in code
