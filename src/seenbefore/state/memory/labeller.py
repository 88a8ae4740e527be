"""The labelling filter's fields: every scale's summaries and hypotheses, and the rows that they share."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.checks import Floats
from seenbefore.kernel.labels import fitted, history, witnesses
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.labels.merits import SIGN_COUNT
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state import factors
from seenbefore.state.durable import COUNT, FLAG, PROBABILITY, VALUE, VARIANCE, Bounds, Learned
from seenbefore.state.memory import ledger, stream
from seenbefore.state.memory.block import Block, Shape, at, banks_for
from seenbefore.state.memory.scales import has_correlations, neighbours, scales_of

SCALES, SUMMARIES, NETWORK, SIGNS = (f"labels.{name}" for name in ("scales", "summaries", "network", "signs"))
_BANKS, _MOTIONS, _PRODUCTS = (f"{SCALES}.{name}" for name in ("banks", "motions", "products"))
_MOMENTS, _MEANS = f"{_BANKS}.moments", f"{SUMMARIES}.means.value"
_HISTORIES, _TEXTURES, _SAMPLES = "labels.histories", "labels.textures", "labels.witnesses.samples"
_FINITE: Bounds = (-1e300, 1e300)
# A rebuilt regime or summary counts for no more blocks than this, as some of it is a guess.
_MOST_REBUILT_BLOCKS = 200

BOUNDS: dict[str, Bounds] = {
    "labels.is_pinned": FLAG,
    "labels.chunk_rows": (0, history.CHUNK - 1),
    "labels.witnesses.offered": COUNT,
    "labels.witnesses.credit": PROBABILITY,
    f"{_SAMPLES}.count": (0, witnesses.COUNT),
    f"{SCALES}.partition": ledger.ANY_WORD,
    f"{SCALES}.merits.losses": VARIANCE,
    **{f"{SCALES}.merits.{name}": (-1e-3, 1e300) for name in ("weight", "doubt")},
    **{f"{SCALES}.{name}": COUNT for name in ("blocks", "filled", "block_start", "leader")},
    f"{SCALES}.untidiness": VARIANCE,
    f"{_BANKS}.weight": PROBABILITY,
    f"{_BANKS}.best_path": VARIANCE,
    **{path: COUNT for path in (f"{_BANKS}.start", f"{_BANKS}.count", f"{_MOMENTS}.count")},
    **{f"{_MOMENTS}.{name}": VARIANCE for name in ("variance", "level_variance")},
    f"{_MOMENTS}.mean": VALUE,
    f"{_PRODUCTS}.value": _FINITE,
    f"{SUMMARIES}.count": COUNT,
    f"{SUMMARIES}.weight": (0, 4),
    **{f"{SUMMARIES}.{name}": VALUE for name in ("guesses", "centre", "latest", "earlier")},
    **{f"{SUMMARIES}.{name}": VARIANCE for name in ("spread", "step", "variance", "prior_variance")},
    f"{SUMMARIES}.longest_step": (0, np.inf),
    **{f"{_MOTIONS}.{name}": VARIANCE for name in ("double_step", "squared_step", "jump", "within", "noise")},
    **{f"{_MOTIONS}.{name}": VALUE for name in ("low", "high")},
    f"{_MOTIONS}.total": _FINITE,
    f"{_MOTIONS}.rows": COUNT,
    f"{_MOTIONS}.share": PROBABILITY,
    **{f"{_HISTORIES}.{name}": VALUE for name in ("latest", "earlier", "median")},
    f"{_HISTORIES}.seen": COUNT,
    f"{_HISTORIES}.smallest_step": (0, VALUE[1]),
    **{f"{_SAMPLES}.{name}": VALUE for name in ("ordered", "low", "high")},
    **{f"{_TEXTURES}.{name}": _FINITE for name in history.TEXTURE.names or ()},
}


def lengths(shape: Shape) -> dict[str, int]:
    scales, banks, width = scales_of(shape), banks_for(shape.options.most_regimes), shape.width
    products = width * (width + 1) // 2 if has_correlations(shape) else 0
    return {
        SCALES: len(scales),
        SUMMARIES: scales[-1].span.stop,
        NETWORK: np.size(fitted.NETWORK) if len(scales) > 1 else 0,
        SIGNS: SIGN_COUNT * len(scales),
        _BANKS: banks,
        f"{SUMMARIES}.means": banks,
        _PRODUCTS: products * shape.options.most_regimes,
        _TEXTURES: width * sum(scale.has_texture for scale in scales),
        **dict.fromkeys((_MOMENTS, _MOTIONS, _HISTORIES, _SAMPLES), width),
    }


def settings(shape: Shape) -> dict[str, Any]:
    scales, rate = scales_of(shape), shape.options.switch_rate
    sizes, textures = np.array([(scale.size, scale.has_texture * shape.width) for scale in scales]).T
    kinds, channels, lanes = np.array([summary for scale in scales for summary in scale.summaries]).T
    return {
        f"{SCALES}.size": sizes,
        f"{SCALES}.first_summary": [scale.first_summary for scale in scales],
        f"{SCALES}.summary_count": [len(scale.summaries) for scale in scales],
        f"{SCALES}.first_texture": textures.cumsum() - textures,
        f"{SCALES}.texture_count": textures,
        f"{SCALES}.switch_rate": np.nan if rate == "auto" else np.minimum(1 - (1 - rate) ** sizes, 0.5),
        **{f"{SUMMARIES}.kind": kinds, f"{SUMMARIES}.channel": channels, f"{SUMMARIES}.lane": lanes},
        f"{NETWORK}.value": np.ravel(fitted.NETWORK) if len(scales) > 1 else 0,
        "labels.finest_textured": textures.argmax(),
        "labels.neighbours": neighbours(shape),
        "row.channels.known_variance": shape.known_variances() if shape.is_known else 0,
    }


def _lanes(block: Block, path: str) -> NDArray[Any]:
    """A view of a field of lanes by scale, bank and lane, and then by channel if it has any."""
    return np.moveaxis(block[path], -1, 2)


def start(block: Block) -> None:
    block.fill({_MEANS: np.nan, f"{_HISTORIES}.values": np.nan, f"{_SAMPLES}.values": np.nan})
    block[f"{SUMMARIES}.longest_step"] = np.inf
    block.fill(
        {f"{_BANKS}.{field}": 1 for field in ("weight", "best_path", "fit")}, (slice(None), *at(WIDTH))
    )
    block.fill({f"{SCALES}.banks_in_use": 2, f"{SCALES}.leader": WIDTH})
    block["labels.running"] = len(scales_of(block.shape))
    block["labels.is_pinned"] = len(scales_of(block.shape)) == 1


def _is_held(block: Block) -> NDArray[np.bool_]:
    """Which hypotheses are remembered regimes, by scale, bank and lane."""
    serials, weights = block[ledger.SERIALS], block[f"{_BANKS}.weight"]
    held = np.zeros((len(weights), weights[0].size), bool)
    held[:, WIDTH:][:, : serials.shape[1]] = serials != NONE
    return held.reshape(weights.shape)


def restart(block: Block) -> None:
    held = _is_held(block)
    block[f"{_BANKS}.weight"] = block[f"{_BANKS}.best_path"] = held / held.sum(axis=(1, 2), keepdims=True)
    block[f"{_BANKS}.start"] = block[f"{SCALES}.block_start"] = block[stream.ROWS]
    sums = [
        f"{_MOTIONS}.total",
        f"{_MOTIONS}.rows",
        *(f"{_TEXTURES}.{name}" for name in history.TEXTURE.names or ()),
    ]
    block.fill(dict.fromkeys([*sums, f"{SCALES}.filled", "labels.chunk_rows"], 0))
    block[f"{_HISTORIES}.values"], block[f"{_HISTORIES}.seen"] = np.nan, 0


def starts(block: Block) -> list[int]:
    """The rows at which a later event could say that a visit began."""
    rows = np.r_[block[f"{_BANKS}.start"][block[f"{_BANKS}.weight"] > 0], block[f"{SCALES}.block_start"]]
    return list(rows.astype(int).tolist())


def _products(block: Block, scale: int) -> Floats:
    return block[f"{_PRODUCTS}.value"][scale].reshape(block.shape.options.most_regimes, -1)


def _correlations(products: Floats, width: int) -> Floats:
    if not products.size:
        return products
    matrices = np.zeros((len(products), width, width))
    matrices[(..., *np.tril_indices(width))] = products
    spreads = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))
    spreads = np.where(spreads > 0, spreads, 1)
    return np.asarray(
        (matrices / spreads[:, None] / spreads[..., None])[factors.below_diagonal(width)].clip(-1, 1)
    )


def learned(block: Block) -> Learned:
    index, slots = ledger.shown(block), ledger.slots(block)
    scale, held = scales_of(block.shape)[index], at(WIDTH + slots)
    means = block[_MEANS][(scale.span, *held)].T
    kinds, channels, reaches = (
        np.array([(*one[:2], one.reach) for one in scale.summaries], int).reshape(-1, 3).T
    )
    return {
        **{
            f"regimes.{name}s": _lanes(block, f"{_MOMENTS}.{name}")[index][held]
            for name in ("count", "mean", "variance")
        },
        "regimes.correlations": _correlations(_products(block, index)[slots], block.width),
        "regimes.summaries": np.nan_to_num(means),
        "regimes.has_summaries": ~np.isnan(means) * 1,
        **{"summaries.kind": kinds, "summaries.channel": channels, "summaries.reach": reaches},
        "summaries.mean": block[f"{SUMMARIES}.centre"][scale.span],
        "summaries.variance": block[f"{SUMMARIES}.spread"][scale.span],
        "summaries.step": block[f"{SUMMARIES}.step"][scale.span],
    }


def rebuild(block: Block, learned: Learned) -> None:
    """Begin sure of the current visit. The ledgers and the stream are in place."""
    slot = int(block[ledger.CURRENT][ledger.shown(block)])
    _rebuild_rows(block, learned)
    for index in range(len(scales_of(block.shape))):
        chosen = np.arange(len(learned["regimes.id"])) if index == ledger.shown(block) else np.array([slot])
        _rebuild_regimes(
            block,
            index,
            {name: values[chosen] for name, values in learned.items() if name.startswith("regimes.")},
        )
        _rebuild_levels(block, index, learned)
    _rebuild_summaries(block, learned)
    weights, scales = block[f"{_BANKS}.weight"], np.arange(len(scales_of(block.shape)))
    weights[:] = 1e-12 * _is_held(block)
    weights[(scales, *at(WIDTH + block[ledger.CURRENT]))] = 1
    block.fill(
        {f"{_BANKS}.best_path": weights, f"{_BANKS}.fit": 1, f"{_BANKS}.start": learned["visit.start"]}
    )
    block.fill({f"{SCALES}.leader": WIDTH + block[ledger.CURRENT], f"{SCALES}.block_start": learned["rows"]})
    block[f"{SUMMARIES}.latest"] = block[f"{SUMMARIES}.earlier"] = block[f"{SUMMARIES}.centre"]
    block[f"{SUMMARIES}.guesses"] = block[f"{SUMMARIES}.centre"][:, None]


def _rebuild_rows(block: Block, learned: Learned) -> None:
    """Make up witnesses: from each regime as many as its share of the rows, spread as a Gaussian is."""
    block[f"{_HISTORIES}.smallest_step"] = np.sqrt(12 * learned["channels.rounding"])
    shares = (learned["regimes.rows"] + 1).cumsum() / (learned["regimes.rows"] + 1).sum()
    places = (np.arange(witnesses.COUNT) + 0.5) / witnesses.COUNT
    regimes = shares.searchsorted(places)
    within = (shares[regimes] - places) / np.diff(shares, prepend=0)[regimes]
    errors = np.array([NormalDist().inv_cdf(place) for place in within.clip(0.01, 0.99)])[:, None]
    values = learned["regimes.means"][regimes] + errors * np.sqrt(learned["regimes.variances"][regimes])
    values = np.where(learned["regimes.counts"][regimes] > 0, values, learned["channels.latest"]).T.clip(
        *VALUE
    )
    ordered, tail = np.sort(values), int(witnesses.TAIL * witnesses.COUNT)
    sample = {"values": values, "ordered": ordered, "low": ordered[:, tail], "high": ordered[:, -1 - tail]}
    block.fill({f"{_SAMPLES}.{name}": value for name, value in (sample | {"count": witnesses.COUNT}).items()})
    block["labels.witnesses.offered"] = max(int(learned["rows"]), witnesses.COUNT)
    block[f"{SCALES}.partition"] = block[f"{ledger.REGIMES}.witnesses"][:, 0] = -1


def _rebuild_regimes(block: Block, index: int, regimes: Learned) -> None:
    scale, count = scales_of(block.shape)[index], len(regimes["regimes.id"])
    held, size = at(WIDTH + np.arange(count)), max(scale.size, 1)
    for name in ("count", "mean", "variance"):
        _lanes(block, f"{_MOMENTS}.{name}")[index][held] = regimes[f"regimes.{name}s"]
    _lanes(block, f"{_MOMENTS}.level_variance")[index][held] = regimes["regimes.variances"] / size
    block[f"{_BANKS}.count"][index][held] = np.minimum(regimes["regimes.rows"] / size, _MOST_REBUILT_BLOCKS)
    block[f"{SCALES}.banks_in_use"][index] = banks_for(count)
    if scale.size:
        levels = np.where(regimes["regimes.counts"] > 0, regimes["regimes.means"], np.nan)
        block[_MEANS][scale.span][(slice(block.width), *held)] = levels.T
    if has_correlations(block.shape):
        spreads = np.sqrt(regimes["regimes.variances"])
        covariances = (
            factors.symmetric(regimes["regimes.correlations"], block.width)
            * spreads[:, None]
            * spreads[..., None]
        )
        _products(block, index)[:count] = covariances[(..., *np.tril_indices(block.width))]


def _rebuild_levels(block: Block, index: int, learned: Learned) -> None:
    """Take each channel for independent noise about its regimes' means, which moves between them by jumps."""
    scale, counts, means = scales_of(block.shape)[index], learned["regimes.counts"], learned["regimes.means"]
    if index != ledger.shown(block) or not scale.size:
        return
    shares = counts / np.maximum(counts.sum(axis=0), 1e-9)
    centre, within = (
        (shares * means).sum(axis=0),
        (shares * learned["regimes.variances"]).sum(axis=0) / scale.size,
    )
    noise = np.minimum(learned["channels.noise"] / scale.size, within)
    spread, step = within + (shares * (means - centre) ** 2).sum(axis=0), np.sqrt(4 / np.pi * noise)
    blocks = np.minimum(learned["channels.count"] // scale.size, _MOST_REBUILT_BLOCKS)
    levels = {"count": blocks, "centre": centre, "spread": spread, "step": step}
    block.fill(
        {f"{SUMMARIES}.{name}": value for name, value in levels.items()},
        slice(scale.first_summary, scale.first_summary + block.width),
    )
    motion = {
        "double_step": step,
        "squared_step": 2 * noise + spread / 10,
        "jump": 4 * spread,
        "within": within,
    }
    block.fill({f"{_MOTIONS}.{name}": value for name, value in motion.items()}, index)
    block[f"{SCALES}.blocks"][index] = learned["rows"] // scale.size


def _rebuild_summaries(block: Block, learned: Learned) -> None:
    """Those that the saving model had too. The rest are learned as each regime comes round."""
    scale = scales_of(block.shape)[ledger.shown(block)]
    keys = zip(*(learned[f"summaries.{name}"].tolist() for name in ("kind", "channel", "reach")), strict=True)
    saved = {key: place for place, key in enumerate(keys)} if scale.size == learned["timescale"] else {}
    means = np.where(learned["regimes.has_summaries"], learned["regimes.summaries"], np.nan)
    count = min(int(learned["rows"]) // max(scale.size, 1), _MOST_REBUILT_BLOCKS)
    for index, summary in enumerate(scale.summaries, scale.first_summary):
        if (place := saved.get((summary.kind, summary.channel, summary.reach))) is not None:
            block[_MEANS][index][at(WIDTH + np.arange(len(means)))] = means[:, place]
            names = {"centre": "mean", "spread": "variance", "step": "step"}
            block.fill(
                {
                    f"{SUMMARIES}.{field}": learned[f"summaries.{name}"][place]
                    for field, name in names.items()
                },
                index,
            )
            block[f"{SUMMARIES}.count"][index] = count * learned["regimes.has_summaries"][:, place].any()


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    held, weights, banks = _is_held(block), block[f"{_BANKS}.weight"], block[f"{SCALES}.banks_in_use"]
    in_use = np.arange(weights.shape[1]) < banks[:, None]
    return bool(
        ((weights > 0) == held)[:, 1:].all()
        and (in_use | ~held.any(axis=2)).all()
        and banks.max() <= weights.shape[1]
        and (block[f"{SCALES}.leader"] < banks * WIDTH).all()
        and (block[f"{SCALES}.filled"] <= block[f"{SCALES}.size"]).all()
        and max(starts(block)) <= block[stream.ROWS]
        and not (np.abs(block[_MEANS]) > VALUE[1]).any()
    )
