"""Reading ten million cells, beside pandas.read_csv in the same run: python -m benchmarks.reading"""

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from scr_dino import read_table


def tables() -> Iterator[tuple[str, dict[str, Any]]]:
    rng, rows = np.random.default_rng(0), 1_000_000
    yield "200,000 x 50", {f"c{n}": rng.normal(size=200_000).round(5) for n in range(50)}
    yield "200,000 x 50, decimal commas", {f"c{n}": rng.normal(size=200_000).round(5) for n in range(50)}
    yield "5,000 x 2,000 bands", {str(900 + n): rng.random(5000).round(6) for n in range(2000)}
    mixed = {f"c{n}": pa.array(rng.normal(size=rows).round(3), mask=rng.random(rows) < 0.05) for n in range(7)}
    mixed |= {"count": rng.integers(0, 999, rows), "site": rng.choice(["north", "south", "east"], rows)}
    yield (
        "1,000,000 x 10, with gaps, text and dates",
        mixed | {"time": rng.integers(10**9, 2 * 10**9, rows).astype("M8[s]")},
    )


def measure(path: Path, options: dict[str, str]) -> str:
    started = time.process_time()
    read_table(path)
    between, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    pd.read_csv(path, **options)
    ours, theirs = between - started, time.process_time() - between
    return f"{ours:.2f} CPU s, {ours / theirs:.1f} times pandas' {theirs:.2f}; peak {peak:.2f} GB"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, columns in tables():
            pyarrow.csv.write_csv(pa.table(columns), path)
            options = {"sep": ";", "decimal": ","} if "commas" in name else {}
            if options:
                path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
            # A fresh process, so that the peak is this file's.
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                print(f"{name}: {pool.submit(measure, path, options).result()}", flush=True)


if __name__ == "__main__":
    main()
