"""What a tracker's options and channels decide: the lengths of the kernel's arrays, and its settings."""

import math
from typing import Any

import numpy as np

from seenbefore.io.times.holidays import calendar
from seenbefore.kernel.density import gaussians
from seenbefore.kernel.inputs import SPANS
from seenbefore.kernel.labels.events import EVENTS_PER_ROW, STEPS_PER_SCALE
from seenbefore.kernel.labels.records import MOST_STRETCHES
from seenbefore.kernel.seasons.profiles import SLOTS
from seenbefore.kernel.seasons.seasonal_history import ENTRIES
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.memory.block import Shape, banks_for
from seenbefore.state.memory.scales import has_correlations, lag_lanes, neighbours, scales_of

# Each collection is a return to Python, so this many wait beside the room kept for one row's.
_SPARE_EVENTS, _SPARE_STEPS, _SPARE_NOTES = 7, 64, 64


def _shape_feature_counts(shape: Shape) -> Any:
    return np.array([scale.has_shape_features * shape.width for scale in scales_of(shape)])


def _seasonal_slots(shape: Shape) -> Any:
    return np.array([SLOTS * round(length / shape.seasons[0]) for length in shape.seasons], int)


def _holiday_words(shape: Shape) -> Any:
    if shape.options.holidays is None or not shape.has_seasons:
        return np.empty(0, np.int64)
    return np.packbits(calendar(shape.options.holidays), bitorder="little").view("<i8")


def max_gap_setting(max_gap: Any) -> float:
    return np.nan if max_gap == "auto" else float(max_gap or np.inf)


def lengths(shape: Shape) -> dict[str, int]:
    width, scales, slots = shape.width, scales_of(shape), shape.options.most_regimes
    regressors, channel_banks = len(shape.inputs) * len(SPANS), -(-width // WIDTH)
    found = {
        "row.channels": width,
        "density.banks": banks_for(shape.options.remember + 1),
        "labels.scales": len(scales),
        "labels.scales.banks": banks_for(slots),
        "labels.scales.banks.moments": width,
        "labels.scales.levels": width,
        "labels.scales.products": (shape.pairs + width) * slots * has_correlations(shape),
        "labels.scales.visits.regimes": slots,
        "labels.scales.visits.transitions": math.comb(slots + 1, 2),
        "labels.summaries": scales[-1].span.stop,
        "labels.summaries.means": banks_for(slots),
        "labels.shape_features": int(_shape_feature_counts(shape).sum()),
        "labels.histories": width,
        "labels.stretches.channels": width,
        "labels.stretches.groups": (MOST_STRETCHES + WIDTH) * width,
        "labels.reservoir.samples": width,
        "labels.retired": slots,
        "labels.events": EVENTS_PER_ROW + _SPARE_EVENTS,
        "labels.events.moves": width,
        "labels.events.shape_features": len(scales[-1].summaries) - width,
        "labels.change_log": STEPS_PER_SCALE * len(scales) + _SPARE_STEPS,
        "anomaly.banks": channel_banks,
        "anomaly.detectors": width,
        "anomaly.relations": channel_banks,
        "anomaly.notes.queue": 2 * width + _SPARE_NOTES,
        "inputs.regressors": regressors,
        "inputs.responses": channel_banks if regressors else 0,
        "inputs.responses.terms": regressors,
        "inputs.responses.slopes": math.comb(regressors + 1, 2),
    }
    for path, lags in (("density.banks.gaussians", shape.lags), ("row.spare", 0)):
        found[f"{path}.noise"], found[f"{path}.noise_slopes"] = width, shape.pairs
        found[f"{path}.lags"], found[f"{path}.lag_slopes"] = width * lags, width * math.comb(lags + 1, 2)
    seasonal = {
        "seasons.profiles": len(shape.seasons),
        "seasons.profiles.blends": width,
        "seasons.fits": width,
        "seasons.holidays": len(_holiday_words(shape)),
        "seasons.cells": int(_seasonal_slots(shape).sum()) * width,
        "seasons.spreads": int(_seasonal_slots(shape).sum()) * width,
        "seasons.seasonal_history.times": ENTRIES,
        "seasons.seasonal_history.notes": ENTRIES * shape.columns,
        "seasons.seasonal_history.counts": shape.columns,
    }
    return found | (seasonal if shape.has_seasons else dict.fromkeys(seasonal, 0))


def settings(shape: Shape) -> dict[str, Any]:
    """The value of each field that is declared a `setting`."""
    options, scales = shape.options, scales_of(shape)
    sizes, rate = np.array([scale.size for scale in scales]), options.switch_rate
    kinds, channels, lanes = np.array([summary for scale in scales for summary in scale.summaries]).T
    counts, slots = _shape_feature_counts(shape), _seasonal_slots(shape)
    correlated = gaussians.AUTO if options.covariance == "auto" else gaussians.FULL
    return {
        "known": shape.is_known,
        "row.channels.column": shape.channel_columns,
        "row.channels.known_variance": shape.known_variances() if shape.is_known else 0,
        "silences.max_gap": max_gap_setting(options.max_gap),
        "density.banks.gaussians.order": shape.lags,
        "density.banks.gaussians.form": correlated if shape.pairs else gaussians.DIAGONAL,
        "density.banks.gaussians.known": shape.is_known,
        "density.capacity": options.remember,
        "density.switch_rate_is_fixed": rate != "auto",
        "labels.scales.size": sizes,
        "labels.scales.switch_rate": np.nan if rate == "auto" else np.minimum(1 - (1 - rate) ** sizes, 0.5),
        "labels.scales.first_summary": [scale.first_summary for scale in scales],
        "labels.scales.summary_count": [len(scale.summaries) for scale in scales],
        "labels.scales.first_shape_feature": counts.cumsum() - counts,
        "labels.scales.shape_feature_count": counts,
        "labels.scales.lags": [len(lag_lanes(scale.size)) for scale in scales],
        "labels.scales.visits.remember": options.remember,
        "labels.summaries.kind": kinds,
        "labels.summaries.channel": channels,
        "labels.summaries.lane": lanes,
        "labels.finest_with_shape": counts.argmax(),
        "labels.neighbours": neighbours(shape),
        "seasons.profiles.frequency": 1 / np.array(shape.seasons),
        "seasons.profiles.slots": slots,
        "seasons.profiles.first_slot": slots.cumsum() - slots,
        "seasons.slot_length": min(shape.seasons, default=0) / SLOTS,
        "seasons.holidays.bits": _holiday_words(shape),
        "inputs.count": len(shape.inputs),
        "inputs.regressors.column": np.tile(shape.inputs, len(SPANS)),
        "inputs.regressors.rate": 1 / np.repeat(SPANS, len(shape.inputs)),
    }
