"""A Polars filter on an HDF5 table, beside our own `where` for the same rows."""

import os
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tables

import sourcebook as sb
from comparison import compare, print_header, timed

QUERIES = {
    "1% of the rows": ("x > 0.99", pl.col("x") > 0.99),
    "half of the rows": ("x > 0.5", pl.col("x") > 0.5),
    "1,000 rows by an index": ("5000 <= id < 6000", pl.col("id").is_between(5000, 5999)),
    "1% by arithmetic, which is not pushed": ("x * 2 > 1.98", pl.col("x") * 2 > 1.98),
}


def write_table(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    dtype = [("id", "i8"), ("x", "f8"), ("y", "f4"), ("level", "i4"), ("tag", "S8")]
    filters = tables.Filters(5, "blosc:lz4")
    with tables.open_file(path, "w") as file:
        table = file.create_table("/", "t", np.dtype(dtype), filters=filters, expectedrows=count)
        for start in range(0, count, 1_000_000):
            rows = np.zeros(1_000_000, dtype)
            rows["id"] = np.arange(start, start + len(rows))
            rows["x"] = rng.random(len(rows))
            rows["y"] = rng.normal(size=len(rows))
            rows["level"] = rng.integers(0, 1000, len(rows))
            rows["tag"] = rng.choice([b"train", b"test", b"validate"], len(rows))
            table.append(rows)
        table.cols.id.create_index()
    os.sync()


def checksum(table: Any) -> int:
    return hash(tuple(zlib.crc32(np.asarray(table[name]).data) for name in ("id", "y")))


def with_where(path: Path, condition: str) -> Any:
    return sb.open(path, key="t").to_arrow(where=condition)


def with_polars(path: Path, predicate: pl.Expr) -> Any:
    return sb.open(path, key="t").to_polars().filter(predicate).collect()


def measure_polars(folder: Path) -> None:
    print_header("Polars filter")
    path = folder / "queried.h5"
    for count in (5_000_000, 50_000_000):
        write_table(path, count)
        for name, (condition, predicate) in QUERIES.items():
            own = timed(partial(with_where, path, condition), checksum)
            lazy = timed(partial(with_polars, path, predicate), checksum)
            compare(f"{name}, of {count:,}", "our `where`", own, lazy, 0.75, rounds=9, digits=2)
    path.unlink()
