"""What the labeller holds: a scale for each size of block, and what they share."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels.history import CHUNK, HISTORIES, SHAPE_FEATURES
from seenbefore.kernel.labels.reservoir import PARTITION, RESERVOIR
from seenbefore.kernel.labels.summaries import LEVEL_STATISTICS, REDUNDANCY, SUMMARY
from seenbefore.kernel.labels.visit_statistics import VISIT_STATISTICS
from seenbefore.kernel.simd.beam import bank_number
from seenbefore.kernel.simd.fields import (
    ANY_WORD,
    COUNT,
    FINITE,
    PROBABILITY,
    VALUE,
    VARIANCE,
    Field,
    flag,
    real,
    scratch,
    setting,
    whole,
)
from seenbefore.kernel.simd.lanes import WIDTH, Mask, lane_numbers
from seenbefore.kernel.simd.memory import LANES, SOA, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

# The edges of a scale's last so many blocks are kept. All the scales' edges fill two thirds of the stretches.
BLOCKS_APART, MOST_STRETCHES = 16, 144
# One channel of one stretch.
GROUP = record(rows=Field(SOA, COUNT), mean=Field(SOA, VALUE), variance=Field(SOA, VARIANCE))
STRETCHES = record(
    groups=array_of("groups", GROUP),  # By stretch and then by channel, with spare room after the last.
    channels=array_of("wild_runs", record(wild_rows=Field(SOA, COUNT, restart=0))),  # Up to the latest row.
    starts=Field((np.int64, MOST_STRETCHES), COUNT),
    expiries=Field((np.int64, MOST_STRETCHES), COUNT),  # The step from which each may join the one before.
    length=whole((0, MOST_STRETCHES)),
    steps=whole(COUNT),  # The rows that the labeller has taken.
    edge=whole(COUNT),  # The size of the largest block that began with this row, and that ended with it.
    next_edge=whole(COUNT),
    has_held=flag(),  # The stream is logged on change, so a visit may be a value that held, with no row.
)
# For one channel of eight regimes.
MOMENTS = record(
    level_variance=Field(LANES, VARIANCE),  # Of the blocks' levels, whose means are in the summaries.
    level_step=Field(LANES, VARIANCE),  # The mean size of the steps between them.
    count=Field(LANES, COUNT),  # These describe a sample of recent rows: see `moments`.
    mean=Field(LANES, VALUE),
    variance=Field(LANES, VARIANCE),
    whole=record(  # All the rows of the visits that have ended: see `stretches`.
        rows=Field(LANES, COUNT, "regimes.counts"),
        mean=Field(LANES, VALUE, "regimes.means"),
        variance=Field(LANES, VARIANCE, "regimes.variances"),
    ),
)
# Bank 0 holds the candidates, and the others hold the regimes in the order of their slots.
BANK = record(
    weight=Field(LANES, PROBABILITY),  # Zero in an empty lane.
    best_path=Field(LANES, VARIANCE),  # The best path's weight, and the row where that path entered it.
    start=Field(LANES, COUNT),
    count=Field(LANES, COUNT, "regimes.blocks"),  # Blocks learned.
    fit=LANES,
    moments=array_of("moments", MOMENTS, "channels"),
)
# How well a scale has done, which the choice among them goes by.
MERITS = record(
    losses=Field(LANES, FINITE),  # Of the regimes, and of rival predictions.
    contrast=real(VARIANCE),  # Added over the changes: see `merits.note_change`.
    changes=whole(COUNT),  # Those before a rebuild are in none of the sums.
)
SCALE = record(
    merits=MERITS,
    redundancy=REDUNDANCY,
    banks=array_of("label_banks", BANK, "regimes"),
    levels=array_of("levels", LEVEL_STATISTICS, "levels"),
    # For each slot, the mean products of the channels' distances from their means: a lower triangle.
    products=array_of("products", record(value=Field(SOA, FINITE))),
    visits=VISIT_STATISTICS,
    partition=Field(PARTITION, ANY_WORD),
    size=setting(np.int64),  # Rows in a block. Zero in the scale that finds no regimes, and so has just one.
    first_summary=setting(np.int64),  # The levels come first, by channel.
    summary_count=setting(np.int64),
    first_shape_feature=setting(np.int64),
    shape_feature_count=setting(np.int64),
    lags=setting(np.int64),  # How many of them its shape features have.
    filled=whole(COUNT, restart=0),  # Rows in the block so far, and the first of them.
    block_start=whole(COUNT),
    banks_in_use=whole(first=2),
    leader=whole(COUNT),  # The heaviest hypothesis, counted through the banks.
    switch_rate=setting(np.float64),  # For a block, if the user fixed it. Otherwise NaN.
    overdispersion=real(VARIANCE),
    blocks=whole(COUNT),
    next_tuning=np.int64,  # In blocks.
    # See `resting`.
    is_resting=flag(restart=0),
    awake=np.int64,
    distance_bound=np.float64,
    drift_bound=np.float64,
)
MOVE = record(before=np.float64, after=np.float64, spread_before=np.float64, spread_after=np.float64)
EVENT = record(
    kind=np.int64,
    regime=np.int64,
    previous=np.int64,
    start=np.int64,
    detected=np.int64,
    name=np.int64,
    previous_name=np.int64,
    visits=np.int64,
    last_seen=np.int64,
    nearest=np.int64,
    scale=np.int64,
    is_scheduled=np.int64,
    usual_duration=np.float64,
    usual_time=np.float64,  # These two are NaN without times.
    elapsed=np.float64,  # The length of the visit so far, or of a gap.
    moves=array_of("moves", MOVE),
    shape_features=array_of("shape_feature_moves", record(before=np.float64, after=np.float64)),
)
# What happened at any scale, shown or not. Regimes are serials, but `other` is an id for FORGET.
STEP = record(
    kind=np.int64, scale=np.int64, regime=np.int64, other=np.int64, start=np.int64, detected=np.int64
)
LABELS = record(
    scales=array_of("scales", SCALE),
    summaries=array_of("summaries", SUMMARY, "summaries"),
    shape_features=SHAPE_FEATURES,
    histories=HISTORIES,
    reservoir=RESERVOIR,
    stretches=STRETCHES,
    chunk_rows=whole((0, CHUNK - 1), restart=0),
    neighbours=setting(np.int64),
    finest_with_shape=setting(np.int64),
    running=np.int64,  # How many scales still take rows.
    # The choice of scale.
    shown=whole(COUNT),
    moves=whole(COUNT),
    is_pinned=flag(),
    next_choice=np.int64,
    held_visits=whole(COUNT),  # Those that single rows found in a value that held.
    # What the user has been told.
    next_id=whole(COUNT, "next_id", first=1),
    announced_start=np.int64,
    # Waiting for the caller to collect them.
    events=scratch(array_of("events", EVENT)),
    retired=scratch(array_of("retired", record(id=np.int64))),  # By a move, which is the last row's.
    retired_count=scratch(np.int64),
    change_log=scratch(array_of("change_log", STEP)),
    waiting=scratch(np.int64),
    change_log_length=scratch(np.int64),
)


@inlined
def summaries_of(labels: Record, scale: Record) -> Records:
    return part(view(labels.summaries), scale.first_summary, scale.summary_count)


@inlined
def are_inside(records: Records, first: int) -> Mask:
    """Which of the eight from `first` on are among a part's records."""
    return lane_numbers() < len(records) - first


@inlined
def shape_features_of(labels: Record, scale: Record) -> Records:
    return part(view(labels.shape_features), scale.first_shape_feature, scale.shape_feature_count)


@inlined
def in_use(scale: Record) -> Records:
    return part(view(scale.banks), 0, scale.banks_in_use)


@inlined
def bank_of(slot: int) -> int:
    """The bank that holds a regime's slot, in lane `slot % WIDTH`."""
    return 1 + bank_number(slot)


@inlined
def probability(scale: Record) -> float:
    """That of the current regime."""
    current = scale.visits.current
    return float(min(1.0, view(scale.banks)[bank_of(current)].weight[current % WIDTH]))


@outlined
def probability_of_parts(scale: Record) -> float:
    """That of all the slots with the current regime's id."""
    regimes, found = view(scale.visits.regimes), 0.0
    for slot in range(len(regimes)):
        if regimes[slot].id == regimes[scale.visits.current].id:
            found += view(scale.banks)[bank_of(slot)].weight[slot % WIDTH]
    return min(1.0, found)


@inlined
def reported_probability(labels: Record, chance: float) -> float:
    """`chance` is that of the shown scale's current slot."""
    scale = view(labels.scales)[labels.shown]
    return probability_of_parts(scale) if view(scale.visits.regimes)[scale.visits.current].is_part else chance
