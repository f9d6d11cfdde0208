"""Time reading a CSV file and summarizing it by group, beside pandas.

    python benchmarks/tables.py [ROW_COUNT]

Both sides compute each group's size, mean and standard deviation. Each figure is the best of five runs in one
process, after the imports.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import qlsets

RUN_COUNT = 9


def write_files(directory, row_count):
    """Return the path of each layout, by name."""
    random = np.random.default_rng(1)
    frame = pl.DataFrame(
        {
            "id": np.arange(row_count),
            "party": random.choice([f"party {letter}" for letter in "abcdefghijkl"], row_count),
            "date": np.datetime64("2020-01-01") + random.integers(0, 1500, row_count),
            "x": random.random(row_count).round(4),
        }
    )
    texts = pl.Series("text", random.choice(["rent is due, again", 'a "late" goal', "rain"], row_count))
    layouts = {"3 columns": frame.drop("date"), "5 columns, quoted text": frame.with_columns(texts)}
    paths = {name: directory / f"{index}.csv" for index, name in enumerate(layouts)}
    for name, layout in layouts.items():
        layout.write_csv(paths[name])
    return paths


def summarize_with_qlsets(path):
    return qlsets.Session().eval("T = table(path); summary(T.x, by=T.party)", path=path)["mean"]


def summarize_with_pandas(path):
    return pd.read_csv(path).groupby("party").x.agg(["count", "mean", "std"])["mean"].tolist()


def measure_seconds(function, path):
    """Return the best wall-clock time and the best CPU time."""
    times = []
    for _ in range(RUN_COUNT):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        function(path)
        times.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    return np.min(times, axis=0)


def main():
    row_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as directory:
        for name, path in write_files(Path(directory), row_count).items():
            np.testing.assert_allclose(summarize_with_qlsets(path), summarize_with_pandas(path))
            wall, cpu = measure_seconds(summarize_with_qlsets, path)
            peer_wall, peer_cpu = measure_seconds(summarize_with_pandas, path)
            print(
                f"{row_count:,} rows, {name}: qlsets {wall:.3f} s (CPU {cpu:.3f} s), "
                f"pandas {peer_wall:.3f} s (CPU {peer_cpu:.3f} s), ratio {peer_wall / wall:.2f}"
            )


if __name__ == "__main__":
    main()
