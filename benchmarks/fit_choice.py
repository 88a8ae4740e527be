"""Fit the network that chooses the scale, and score it with each collection left out.

    python benchmarks/fit_choice.py COLLECTION... [--write]

It is fitted to these folders of labelled series (see labelled.py) and to the streams of families.py.
--write puts the weights in src/seenbefore/kernel/labels/fitted.py.
"""

import argparse
from collections import Counter
from pathlib import Path

import families
import numpy as np
import pandas as pd
from labelled import Series, adjusted_rand_index, change_f1, read_collection
from moments import LENIENT, STRICT, moments_of
from scipy.optimize import minimize
from scipy.special import softmax

import seenbefore as sb
from seenbefore.kernel.labels import fitted, merits

UNITS, DECAY, SEEDS, STARTS = 12, 5e-5, 20, 4
# A family of simulated streams weighs this much, where a collection of n series weighs sqrt(n) / 3.
FAMILY_WEIGHT = 0.18


def crops(series):
    """A short collection says more when its series are also begun later, and read backwards."""
    rows = len(series.values)
    cuts = (slice(None), slice(None, None, -1), slice(rows // 4, None), slice(3 * rows // 4, None, -1))
    return [series._replace(values=series.values[cut].copy(), labels=series.labels[cut]) for cut in cuts]


def simulated_series():
    for number, kind in enumerate([*families.STEADY, *families.CHANGING]):
        for seed in range(2 * SEEDS if kind in families.STEADY else SEEDS):
            rng = np.random.default_rng([number, seed])
            if kind in families.STEADY:
                yield Series(kind, *families.steady(rng, kind, int(families.between(rng, 3000, 100_000))))
            else:
                yield Series(kind, *families.changing(rng, kind))


def examples(real):
    """Each series' collection and moments, weighted. One simulated stream in eight has no memory."""
    counts = Counter(series.collection for series in real)
    for series in real:
        count = counts[series.collection]
        variants = [series] if series.labels is None else crops(series)[: 4 if count < 10 else 2]
        for variant in variants:
            moments, weight = moments_of(variant, LENIENT, {}), count**-0.5 / 3 / len(variants)
            yield series.collection, moments._replace(weights=moments.weights * weight)
    for number, series in enumerate(simulated_series()):
        moments = moments_of(series, STRICT, {} if number % 8 else {"remember": 0})
        yield series.collection, moments._replace(weights=moments.weights * FAMILY_WEIGHT / SEEDS)


def fit(moments, units=UNITS, decay=DECAY, seed=0):
    """The network whose softmax has the highest expected worth, begun from one that finds the best scale."""
    signs, is_open, worth, weights = (np.concatenate(field) for field in zip(*moments, strict=True))
    scored = is_open & (np.arange(is_open.shape[1]) > 0)
    centre, spread = signs[scored].mean(axis=0), signs[scored].std(axis=0) + 1e-9
    inputs = np.c_[(signs[scored] - centre) / spread, np.ones(scored.sum())]
    weights, best = weights[:, None] / weights.sum(), softmax(np.where(is_open, 20 * worth, -np.inf), axis=1)

    def loss(flat, imitation):
        network = flat.reshape(1 + units, -1)
        activity = inputs @ network[:, :-1].T
        is_active = (activity > 0) | (np.arange(1 + units) == 0)
        scores = np.where(is_open, 0.0, -np.inf)
        scores[scored] = (activity * is_active) @ network[:, -1]
        chances = softmax(scores, axis=1)
        regrets = (chances * worth).sum(axis=1, keepdims=True) - worth
        value = -(weights * (chances * worth + imitation * best * np.log(chances + 1e-300))).sum()
        slopes = (weights * (chances * regrets + imitation * (chances - best)))[scored]
        gradient = np.c_[
            (slopes[:, None] * is_active * network[:, -1]).T @ inputs, slopes @ (activity * is_active)
        ]
        return value + decay * flat @ flat, gradient.ravel() + 2 * decay * flat

    flat = np.random.default_rng(seed).normal(0, 0.2, (1 + units) * (inputs.shape[1] + 1))
    for imitation in (0.3, 0.03):
        flat = minimize(loss, flat, (imitation,), "L-BFGS-B", jac=True, options={"maxiter": 300}).x
    network = flat.reshape(1 + units, -1)
    slopes = network[:, :-2] / spread
    return np.c_[slopes, network[:, -2] - slopes @ centre, network[:, -1]].round(3)


def run_with(network, values):
    """With the installed weights replaced, which must be as many."""
    tracker = sb.Tracker()
    tracker._open(values.shape[1])["labels.network.value"] = network.ravel()
    return tracker.update_many(values)


def proven_worth(network):
    """Over whole runs on fresh streams: the regimes found where there are some, less the false changes."""
    worth = 0.0
    for seed in range(1000, 1000 + SEEDS):
        for number, kind in enumerate(families.STEADY):
            values, _ = families.steady(np.random.default_rng([number, seed]), kind, 20_000)
            changes = sum(event.is_change for event in run_with(network, values[:, :1]).events)
            worth -= 0.1 * np.log1p(changes)
        for number, kind in enumerate(families.CHANGING):
            values, labels = families.changing(np.random.default_rng([number, seed]), kind)
            worth += adjusted_rand_index(labels, run_with(network, values).hindsight)
    return worth


def scores(network, series):
    run = run_with(network, series.values)
    if series.labels is None:
        return {"f1": change_f1(series.annotations, [visit.start for visit in run.visits])}
    return {
        "ari": adjusted_rand_index(series.labels, run.hindsight),
        "live_ari": adjusted_rand_index(series.labels, run.regime),
    }


def write(network):
    names = [*merits.SIGNS, "bias", "weight of the unit"]
    lines = [
        f"    ({', '.join(f'{weight:7.3f}' for weight in row)}),  # {name}"
        for row, name in zip(network.T, names, strict=True)
    ]
    Path(fitted.__file__).write_text(
        '"""The weights behind the choice of scale, as benchmarks/fit_choice.py wrote them."""\n\n'
        "# A column for each unit. The first is linear, and the others are rectified.\n"
        "# ruff: noqa: E501\n# fmt: off\n_BY_SIGN = (\n" + "\n".join(lines) + "\n)\n# fmt: on\n"
        "NETWORK = tuple(zip(*_BY_SIGN, strict=True))\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("collections", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    real = [series for folder in arguments.collections for series in read_collection(folder)]
    found = list(examples(real))
    # Fits of like worth differ in their rare, costly mistakes, which only whole runs show.
    fits = [fit([moments for _, moments in found], seed=seed) for seed in range(STARTS)]
    network, lines = max(fits, key=proven_worth), []
    if arguments.write:
        write(network)
    for collection in dict.fromkeys(series.collection for series in real):
        without = fit([moments for owner, moments in found if owner != collection])
        for how, used in (("fitted", network), ("left out", without)):
            lines += [
                {"collection": collection, "how": how} | scores(used, series)
                for series in real
                if series.collection == collection
            ]
    table = pd.DataFrame(lines).groupby(["collection", "how"]).mean().unstack()
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
