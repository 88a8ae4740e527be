"""What the labeller holds: a scale for each size of block, and what they share."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels.history import HISTORIES, SHAPE_FEATURES
from seenbefore.kernel.labels.ledger import LEDGER
from seenbefore.kernel.labels.redundancy import REDUNDANCY
from seenbefore.kernel.labels.summaries import MOTION, SUMMARY
from seenbefore.kernel.labels.witnesses import PARTITION, WITNESSES
from seenbefore.kernel.simd.beam import bank_number
from seenbefore.kernel.simd.lanes import WIDTH, Mask, lane_numbers
from seenbefore.kernel.simd.memory import FLAG, LANES, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

NUMBER = record(value=np.float64)

# For one channel of eight regimes.
MOMENTS = record(
    level_variance=LANES,  # Of the blocks' levels, whose means are with the other summaries'.
    count=LANES,  # These describe single rows.
    mean=LANES,
    variance=LANES,
)
# Bank 0 holds the candidates, and the others hold the regimes in the ledger's order.
BANK = record(
    weight=LANES,  # Zero in an empty lane.
    best_path=LANES,  # The weight of the best path to it, and the row where that path entered it.
    start=LANES,
    count=LANES,  # Blocks learned.
    fit=LANES,
    moments=array_of("moments", MOMENTS),
)
# How well a scale has done, which the choice among them goes by.
MERITS = record(
    losses=LANES,  # Of the regimes, and of rival predictions.
    weight=np.float64,  # The summaries' weights, added over the blocks.
    doubt=np.float64,  # The probability of not being in the current regime, likewise.
    contrast=np.float64,  # Added over the changes: see `merits.note_change`.
    missed_blocks=np.int64,  # These came before a rebuild, so they are in none of the sums.
    missed_changes=np.int64,
)
SCALE = record(
    merits=MERITS,
    redundancy=REDUNDANCY,
    banks=array_of("label_banks", BANK),
    motions=array_of("motions", MOTION),
    # For each slot, the mean products of the channels' distances from their means: a lower triangle.
    products=array_of("products", NUMBER),
    ledger=LEDGER,
    partition=PARTITION,
    size=np.int64,  # Rows in a block. Zero in the scale that finds no regimes, and so has just one.
    first_summary=np.int64,  # The levels come first, by channel.
    summary_count=np.int64,
    first_shape_feature=np.int64,
    shape_feature_count=np.int64,
    filled=np.int64,  # Rows in the block so far, and the first of them.
    block_start=np.int64,
    banks_in_use=np.int64,
    leader=np.int64,  # The heaviest hypothesis, counted through the banks.
    switch_rate=np.float64,  # For a block, if the user fixed it. Otherwise NaN.
    untidiness=np.float64,
    blocks=np.int64,
    next_tuning=np.int64,  # In blocks.
    # See `resting`.
    is_resting=FLAG,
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
    summaries=array_of("summaries", SUMMARY),
    shape_features=SHAPE_FEATURES,
    histories=HISTORIES,
    witnesses=WITNESSES,
    chunk_rows=np.int64,
    neighbours=np.int64,
    finest_with_shape=np.int64,
    running=np.int64,  # How many scales still take rows.
    # The choice of scale.
    weights=array_of("sign_weights", NUMBER),
    signs=array_of("signs", NUMBER),
    shown=np.int64,
    is_pinned=FLAG,
    next_choice=np.int64,
    held_visits=np.int64,  # Those that single rows found in a value that held.
    # What the user has been told.
    next_id=np.int64,
    announced_start=np.int64,
    # Waiting for the caller to collect them.
    events=array_of("events", EVENT),
    change_log=array_of("change_log", STEP),
    waiting=np.int64,
    change_log_length=np.int64,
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
    """The bank that holds a slot of the ledger, in lane `slot % WIDTH`."""
    return 1 + bank_number(slot)


@inlined
def probability(scale: Record) -> float:
    """That of the current regime."""
    current = scale.ledger.current
    return float(min(1.0, view(scale.banks)[bank_of(current)].weight[current % WIDTH]))


@outlined
def probability_of_parts(scale: Record) -> float:
    """That of all the slots with the current regime's id."""
    regimes, found = view(scale.ledger.regimes), 0.0
    for slot in range(len(regimes)):
        if regimes[slot].id == regimes[scale.ledger.current].id:
            found += view(scale.banks)[bank_of(slot)].weight[slot % WIDTH]
    return min(1.0, found)


@inlined
def reported_probability(labels: Record, chance: float) -> float:
    """`chance` is that of the shown scale's current slot."""
    scale = view(labels.scales)[labels.shown]
    return probability_of_parts(scale) if view(scale.ledger.regimes)[scale.ledger.current].is_part else chance
