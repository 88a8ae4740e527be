"""Fit the weights that choose the scale, and score them on series and collections left out of the fit.

    python benchmarks/fit_choice.py COLLECTION... [--write]

It is fitted to these folders of labelled series (see labelled.py) and to the streams of families.py.
--write puts the weights in src/seenbefore/kernel/labels/fitted.py.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import families
import numpy as np
import pandas as pd
from chooser import fit
from labelled import Series, adjusted_rand_index, change_f1, read_collection
from moments import moments_of

import seenbefore as sb
from seenbefore.kernel.labels import fitted, signs
from seenbefore.state.memory import state

SEEDS, FOLDS = 40, 4
# A family of simulated streams weighs this much, where a collection of n series weighs sqrt(n) / 3.
FAMILY_WEIGHT = 0.15
# Few real series are like these, though users' are.
EMPHASIS = {"markov": 2, "crowded": 3, "errors": 3, "after a calm": 2, "after idling": 2, "plateaus": 2}
# Worth is mostly in hindsight, but promptness counts.
LIVE_SHARE = 0.3
# Scales differ much less in F1 than in the Rand index.
F1_WEIGHT = 3.0


class Strictness(NamedTuple):
    false_cost: float
    """For regimes before the first true change, when the index is 0 for any, however brief."""
    excess_cost: float
    """For each factor of e by which there are too many changes."""
    foresight: float
    """How much a scale loses now for proving the wrong one in the end."""


# People label only some of what happens in a real series. A simulated one holds nothing else.
LENIENT, STRICT = Strictness(0.0, 0.1, 0.3), Strictness(0.1, 0.3, 1.0)


def crops(series):
    """A series says more when it is also read backwards, begun later and thinned."""
    rows = len(series.values)
    if series.labels is None:
        marks = [sorted(rows - row for row in marked) for marked in series.annotations]
        return [series, series._replace(values=series.values[::-1], annotations=marks)]
    cuts = [slice(None), slice(None, None, -1), slice(rows // 4, None), slice(3 * rows // 4, None, -1)]
    cuts += [slice(None, None, 2)] * (rows > 1500)
    return [series._replace(values=series.values[cut], labels=series.labels[cut]) for cut in cuts]


def simulated_series():
    """With the options to track each by. One in eight has no memory, so that every visit is new."""
    for number, kind in enumerate([*families.STEADY, *families.CHANGING]):
        for seed in range(SEEDS):
            rng = np.random.default_rng([number, seed])
            if kind in families.STEADY:
                values, labels = families.steady(rng, kind, int(families.between(rng, 3000, 100_000)))
            else:
                values, labels = families.changing(rng, kind)
            if seed % 8:
                yield Series(kind, values, labels), {}
            else:
                yield Series(kind, values, np.r_[0, np.cumsum(np.diff(labels) != 0)]), {"remember": 0}
    for seed in range(SEEDS):
        values, labels, times = families.logged_on_change(np.random.default_rng(seed))
        yield Series("logged on change", values, labels, times=times), {}


def example(moments, strictness, weight):
    """The signs, which scales are open, their worth, and each moment's weight."""
    worth = moments.hindsight + LIVE_SHARE * (moments.live - moments.hindsight)
    is_false = ~moments.has_changed[:, None] & (worth < 1)
    worth = np.where(is_false, (1 + moments.dominance) / 2 - strictness.false_cost, worth)
    worth -= strictness.excess_cost * np.log(np.maximum(moments.excess, 1))
    if moments.has_changed[-1]:
        worth[:-1, 1:] -= strictness.foresight * (worth[-1].max() - worth[-1, 1:])
    has_choice = moments.is_open[:, 1:].any(axis=1)
    return [field[has_choice] for field in (moments.signs, moments.is_open, worth, weight * moments.weights)]


def real_examples(series, collection_size):
    variants = crops(series)
    weight = collection_size**-0.5 / 3 / len(variants) * (F1_WEIGHT if series.labels is None else 1)
    return [example(moments_of(variant, {}), LENIENT, weight) for variant in variants]


def install(weights):
    """For the trackers made from now on."""
    fitted.WEIGHTS = weights
    state._template.cache_clear()


def scores(series):
    run = sb.Tracker().update_many(series.values)
    if series.labels is None:
        return {"f1": change_f1(series.annotations, [visit.start for visit in run.visits])}
    return {
        "ari": adjusted_rand_index(series.labels, run.hindsight),
        "live_ari": adjusted_rand_index(series.labels, run.regime),
    }


def write(weights):
    lines = [
        f"    ({', '.join(f'{weight:6.2f}' for weight in row)}),  # {name}"
        for row, name in zip(weights.T, [*signs.SIGNS, "constant"], strict=True)
    ]
    Path(fitted.__file__).write_text(
        '"""The weights behind the choice of scale, as benchmarks/fit_choice.py wrote them."""\n\n'
        "# The first column gives a scale's merit. Each of the others gives an objection to it.\n"
        "# fmt: off\n_BY_SIGN = (\n" + "\n".join(lines) + "\n)\n# fmt: on\n"
        "WEIGHTS = tuple(zip(*_BY_SIGN, strict=True))\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("collections", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    real = [series for folder in arguments.collections for series in read_collection(folder)]
    sizes = Counter(series.collection for series in real)
    owned = [real_examples(series, sizes[series.collection]) for series in real]
    simulated = [
        example(
            moments_of(series, options), STRICT, EMPHASIS.get(series.collection, 1) * FAMILY_WEIGHT / SEEDS
        )
        for series, options in simulated_series()
    ]
    ways = {
        "fitted": np.zeros(len(real)),
        "series left out": np.arange(len(real)) % FOLDS,
        "collection left out": np.array([series.collection for series in real]),
    }
    lines = []
    for how, groups in ways.items():
        for group in np.unique(groups):
            used = np.flatnonzero((groups != group) | (how == "fitted"))
            weights = fit(simulated + [one for index in used for one in owned[index]])
            install(weights)
            if arguments.write and how == "fitted":
                write(weights)
            for index in np.flatnonzero(groups == group):
                lines.append({"collection": real[index].collection, "how": how} | scores(real[index]))
    table = pd.DataFrame(lines).groupby(["collection", "how"]).mean().unstack()
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
