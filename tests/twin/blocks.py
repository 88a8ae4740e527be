"""The numbers that describe the latest block, each straight from its rows. NaN without a row to go by."""

import math

import numpy as np


def level(signal, size):
    """Running medians keep a lone spike out of a block."""
    return signal.values[-1] if size == 1 else _mean(np.array(signal.medians[-size:]))


def roughness(signal, size, lag):
    mean = _mean(abs(_bends(signal, size, lag)))
    return math.log(mean + signal.resolution / math.sqrt(12)) if mean > 0 else math.nan


def rise(signal, size, lag):
    has_bend = ~np.isnan(_bends(signal, size, lag))  # The four shape features of a lag use the same rows.
    return _mean(np.sign(_steps(signal, size, lag))[has_bend])


def bend(signal, size, lag):
    return _mean(np.sign(_bends(signal, size, lag)))


def persistence(signal, size, lag):
    return _mean(np.sign(_steps(signal, size, lag)) * np.sign(_steps(signal, size, lag, back=lag)))


def concordance(signal, size, other):
    return _mean(np.sign(_steps(signal, size, 1)) * np.sign(_steps(other, size, 1)))


def _bends(signal, size, lag):
    return _steps(signal, size, lag) - _steps(signal, size, lag, back=lag)


def _steps(signal, size, lag, back=0):
    return _rows(signal, size, back) - _rows(signal, size, back + lag)


def _rows(signal, size, back):
    """The block's values as they were `back` rows earlier. Before the stream began, they are missing."""
    padded = [math.nan] * back + signal.values[-size - back :]
    return np.array(padded[-size - back :][:size])


def _mean(values):
    present = values[~np.isnan(values)]
    return float(present.sum()) / len(present) if len(present) else math.nan
