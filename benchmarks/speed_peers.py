"""Our speed beside the peers'. Speeds are thousands of rows a second."""

from functools import partial

import numpy as np
from speed_jobs import as_frame, each, stream
from speed_timing import beside, figure, in_turn, jobs_of, print_table, timed

SMALL, MIDDLE = 1000, 10_000
_ROWS_TIMED = 200_000  # A short stream is timed until it has had about so many.


def peer_bank(names, kind):
    """polars-online at its fastest setting that costs no accuracy."""
    import polars_online

    tuned = {
        "hazard": 200,
        "covariance_type": kind,
        "prune_below": 1e-3,
        "mean_prior": [0.0] * len(names),
        "mean_precision_prior": 0.1,
        "covariance_prior": [2.0],
        "degrees_of_freedom_prior": len(names) + 2.0 if kind == "full" else 2.0,
    }
    spec = polars_online.spec.bocpd("m", features=names, **tuned)
    return polars_online.ModelBank([spec], threads=1)


def peer_run(frame, kind):
    return peer_bank(frame.columns, kind).fit_predict(frame).unnest("m")["loglik"].to_numpy()


def race(timer, job, peer):
    """The seconds of one of our jobs, the other version's or None, and the peer's."""
    # Each runs twice in its turn, as a virtual machine is slow to hand over memory that has lain unused.
    measures = [partial(timer.seconds, *job, 2), lambda: [timed(peer, 2)]]
    (ours, other), (theirs,) = in_turn(measures, min(max(_ROWS_TIMED // job[1][0], 2), 20))
    return ours, other, theirs


def speeds(rows, ours, other):
    return beside(figure(rows / ours / 1000), other and rows / other / 1000)


def whole_arrays(timer, largest):
    for width in (1, 2, 8, 32):
        for kind, rival in {"diag": "diag", "full": "full", "defaults": "full"}.items():
            ratios = []
            for rows in (SMALL, MIDDLE, largest):
                values, truth = stream(rows, width)
                rival_job = partial(peer_run, as_frame(values), rival)
                ours, other, peer = race(timer, ("settings", (rows, width), kind), rival_job)
                ratios.append(beside(f"{peer / ours:.1f}", other and round(peer / other, 1)))
            found = jobs_of("settings", rows, width)[kind]().log_density
            regrets = (f"{np.nanmean((truth - scores)[50:]):.3f}" for scores in (found, rival_job()))
            yield width, kind, speeds(rows, ours, other), figure(rows / peer / 1000), *ratios, *regrets


def single_rows(timer, rows):
    import cpd

    numbers, frames = stream(rows, 1)[0][:, 0].tolist(), list(as_frame(stream(SMALL, 8)[0]).iter_slices(1))

    def doctor():
        each(cpd.Bocpd(hazard=1 / 200, max_run_length=256).update, numbers)

    def online():
        each(peer_bank(frames[0].columns, "diag").fit_predict, frames)

    for width, name, peer, job, count in (
        (1, "`update`, a number or a list", "changepoint-doctor", doctor, rows),
        (8, "`update`, a dict", "polars-online", online, SMALL),
    ):
        ours, other, seconds = race(timer, ("calls", (rows, width), name), job)
        cells = speeds(rows, ours, other), peer, figure(count / seconds / 1000)
        yield width, name, *cells, f"{seconds / count / (ours / rows):.1f}"


def peers(timer, arguments):
    ratios = [f"Ratio on {rows:,} rows" for rows in (SMALL, MIDDLE, arguments.rows)]
    headings = ["Channels", "Setting", "Thousands of rows a second", "Peer", *ratios, "Regret", "Peer's"]
    print_table(headings, whole_arrays(timer, arguments.rows))
    headings = ["Channels", "Call", "Thousands of rows a second", "Peer", "Its speed", "Ratio"]
    print_table(headings, single_rows(timer, arguments.rows // 25))


def segment_speeds(rows, width):
    from hmmlearn.hmm import GaussianHMM

    import seenbefore as sb

    values = stream(rows, width)[0]
    models = (GaussianHMM(4, n_iter=100, random_state=seed) for seed in range(5))
    peer = np.median([timed(lambda one=one: one.fit(values).predict(values), 1) for one in models])
    ours = [timed(partial(sb.segment, values, n_regimes=count)) for count in (None, 4)]
    return f"{rows:,} rows of {width}", figure(peer), *(f"{figure(one)}, x {peer / one:.1f}" for one in ours)


def segments(_, arguments):
    """hmmlearn is told the number of states, and has the median time of five random starts."""
    sizes = [(rows, width) for rows in (SMALL, MIDDLE, arguments.rows // 10) for width in (1, 8)]
    print_table(
        ["Seconds", "hmmlearn", "`segment`", "Told the number"], (segment_speeds(*one) for one in sizes)
    )
