import json
from pathlib import Path

import numpy as np
import polars as pl
from streams import noise

TIMES = np.datetime64("2025-03-01T00:00") + np.arange(8000) * np.timedelta64(1, "m")


def host(start, rows, seed):
    values = 100 + noise(8000, 2, seed=seed)
    values[start : start + rows, 1] += 25
    return values


def test_the_command_names_a_pattern_on_one_host_and_meets_it_on_another(command):
    planted = {"web1": host(1500, 30, 0), "web2": host(6000, 20, 1)}
    frames = [
        pl.DataFrame(values, ["requests", "latency"]).with_columns(
            time=TIMES.astype("M8[ms]"), host=pl.lit(key)
        )
        for key, values in planted.items()
    ]
    rows = pl.concat(frames).sort("time")
    rows[:8000].write_csv("first.csv")
    rows[8000:].write_csv("second.csv")
    command("track first.csv --by host --state s --incidents first_incidents.csv")
    (first,) = pl.read_csv("first_incidents.csv").filter(start=1500).to_dicts()
    assert (first["host"], first["end"], first["start_time"][:16]) == ("web1", 1530, "2025-03-02T01:00")
    assert "failover" in command(f"patterns s --name {first['pattern']}=failover").stdout
    command("track second.csv --by host --state s --alerts alerts.jsonl")
    (alert,) = [
        one for one in map(json.loads, Path("alerts.jsonl").read_text().splitlines()) if one["row"] == 6000
    ]
    assert (alert["key"], alert["pattern_name"], alert["seen_before"]) == ("web2", "failover", 1)
    assert "no pattern 99" in command("patterns s --mute 99", status=1).stderr
