"""Regimes in recordings that took no part in the design: seven shoulder exercises, from a smartwatch.

    pip download --no-deps seglearn==1.2.5 && unzip seglearn-*.whl "seglearn/data/*"
    python benchmarks/held_out.py seglearn/data/watch_dataset.npy

Each arm of each person is one recording. Its exercises are cut in two, and the halves are shuffled, so that
every regime returns. Tune nothing on these, or they no longer show what to expect of new data.
"""

import argparse

import numpy as np
from hmmlearn.hmm import GaussianHMM
from labelled import adjusted_rand_index
from speed_timing import print_table

import seenbefore as sb

EXERCISES = 7
METHODS = {
    "Live": lambda values: sb.Tracker().update_many(values).regime,
    "Hindsight": lambda values: sb.Tracker().update_many(values).hindsight,
    "`segment`": lambda values: sb.segment(values).labels,
    "Told the number": lambda values: sb.segment(values, n_regimes=EXERCISES).labels,
    "hmmlearn, told the number": lambda values: (
        GaussianHMM(EXERCISES, "full", n_iter=100, random_state=0).fit(values).predict(values)
    ),
}


def recordings(path):
    data, generator = np.load(path, allow_pickle=True).item(), np.random.default_rng(0)
    arms = 2 * np.array(data["subject"]) + data["side"]
    for arm in np.unique(arms):
        sets = np.flatnonzero(arms == arm)
        halves = [(half, data["y"][at]) for at in sets for half in np.array_split(data["X"][at], 2)]
        pieces, labels = zip(*(halves[at] for at in generator.permutation(len(halves))), strict=True)
        yield np.concatenate(pieces), np.repeat(labels, list(map(len, pieces)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    found = list(recordings(parser.parse_args().file))
    scores = [
        [adjusted_rand_index(truth, label(values)) for values, truth in found] for label in METHODS.values()
    ]
    print_table(["Recordings", *METHODS], [[len(found), *(f"{np.mean(own):.2f}" for own in scores)]])


if __name__ == "__main__":
    main()
