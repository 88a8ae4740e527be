"""The weights behind the choice of scale, as benchmarks/fit_choice.py wrote them."""

# A column for each unit. The first is linear, and the others are rectified.
# fmt: off
_BY_SIGN = (
    (  0.190,   0.984,  -0.427,  -0.541,  -0.502,   0.204,   0.170),  # gain over a constant
    ( -0.185,  -0.534,   0.322,   0.450,   0.277,  -0.386,   0.219),  # gain over the last value
    ( -0.218,   0.585,  -0.836,  -0.875,  -0.298,  -0.349,  -0.452),  # gain over the best average
    ( -0.236,   0.117,   0.144,   0.085,   0.131,  -0.279,  -0.298),  # total gain over a constant
    ( -0.036,   0.003,   0.156,  -0.057,  -0.078,   0.001,  -0.116),  # total gain over the best average
    ( -1.236,  -1.255,  -0.426,  -0.560,   1.033,  -1.740,  -0.319),  # misfit
    (  0.427,  -0.009,   0.144,  -0.527,   0.229,   0.061,   0.523),  # length of visits
    (  0.404,  -0.210,  -0.306,  -0.041,   0.256,  -1.245,   0.676),  # changes
    ( -1.648,   0.231,  -0.285,   0.239,   1.052,   1.393,  -1.487),  # regimes
    (  0.275,  -0.352,  -0.038,   0.489,   0.010,  -0.097,   0.152),  # doubt at a change
    ( -0.595,  -0.287,  -0.200,  -0.493,   0.709,  -0.097,  -0.509),  # summaries
    (  0.005,  -0.065,   0.026,   0.002,  -0.178,   0.628,   0.463),  # age of this visit
    ( -0.211,   0.174,   0.346,  -0.532,  -0.062,  -0.139,   0.351),  # size of blocks
    (  0.485,  -0.261,  -0.067,  -0.726,  -1.345,  -0.199,  -0.111),  # single rows
    (  2.910,  -1.017,   2.687,   3.702,  -1.911,   0.755,  -2.468),  # diversity
    (  0.781,   0.720,  -0.790,   1.097,  -0.477,   0.023,  -0.190),  # agreement with the finer
    (  0.300,  -0.199,   1.079,  -0.336,  -0.239,   0.516,   0.055),  # agreement with the coarser
    ( -0.234,  -0.129,   0.007,  -0.322,   0.717,   0.135,  -0.042),  # agreement with all
    ( -0.263,   0.356,  -2.674,   2.294,  -1.894,   0.606,  -1.624),  # bias
    (  2.588,   2.284,   2.036,  -2.794,   2.851,  -2.897,  -2.662),  # weight of the unit
)
# fmt: on
NETWORK = tuple(zip(*_BY_SIGN, strict=True))
