"""CSV files of several shapes, beside pyarrow and Polars."""

import io
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

import sourcebook as sb
from comparison import Measure, compare, print_header

ROUNDS = 5
ROWS = 3_000_000
WORDS = ["tide", "harbour", "north", "a", "gauge", "of", "the", "measurement", "Zoë", "level"]


def phrases(rng: np.random.Generator, rows: int, words: list[str], most: int) -> pl.Series:
    some = [" ".join(rng.choice(words, rng.integers(1, most + 1))) for _ in range(5000)]
    return pl.Series(some).gather(rng.integers(0, len(some), rows))


def mixed(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "count": rng.integers(-1000, 100_000, rows),
            "price": (rng.random(rows) * 1000).round(2),
            "level": pl.Series(rng.normal(size=rows)).scatter(np.arange(5, rows, 20), None),
            "site": phrases(rng, rows, WORDS, 2),
            "ok": rng.random(rows) < 0.5,
        }
    )


def wide(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    return pl.DataFrame(rng.normal(size=(rows, 2000)).round(4))


def prose(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    words = [*WORDS * 3, "however,", '"so"', "end.\n"]
    body = phrases(rng, rows, words, 120)
    return pl.DataFrame(
        {"id": np.arange(rows), "title": phrases(rng, rows, WORDS, 8), "body": body}
    )


def checksum(table: Any) -> int:
    """The same for equal values, whichever layout of strings and batches holds them."""
    frame = pl.DataFrame(table)
    return zlib.crc32(frame.hash_rows().to_numpy().tobytes())


def timed(read: Callable[[], Any]) -> Measure:
    values = checksum(read())

    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        table = read()
        seconds = time.perf_counter() - start
        del table
        return seconds, values

    return measure


def with_sourcebook(path: Path) -> Any:
    return sb.open(path).to_arrow()


def compare_reads(name: str, path: Path, target: float | None, has_line_breaks: bool) -> None:
    options = csv.ParseOptions(newlines_in_values=has_line_breaks)
    name = f"{name}, {path.stat().st_size / 1e6:.0f} MB"
    ours = timed(partial(with_sourcebook, path))
    by_pyarrow = timed(partial(csv.read_csv, path, parse_options=options))
    compare(name, "pyarrow", by_pyarrow, ours, target, ROUNDS, digits=2)
    compare(name, "Polars", timed(partial(pl.read_csv, path)), ours, None, ROUNDS, digits=2)
    path.unlink()


def measure_csv(folder: Path, scale: int = 1) -> None:
    rng = np.random.default_rng(0)
    rows = ROWS * scale
    path = folder / "table.csv"
    print_header("A whole CSV")
    table = mixed(rng, rows)
    table.write_csv(path)
    compare_reads(f"{rows:,} rows of numbers, words and flags", path, 1, False)
    if scale > 1:
        return
    # Polars takes a column of numbers for text if it has an empty field in quotes.
    table.head(rows // 2).drop_nulls().write_csv(path, quote_style="always", line_terminator="\r\n")
    compare_reads("Every field in quotes, CR LF", path, None, False)
    wide(rng, 5000).write_csv(path)
    compare_reads("2,000 columns of floats", path, None, False)
    prose(rng, 300_000).write_csv(path)
    compare_reads("Long texts with quotes and line breaks", path, None, True)
    text = io.BytesIO()
    table.head(rows // 3).write_csv(text)
    packed = path.with_suffix(".csv.zst")
    packed.write_bytes(pa.compress(text.getvalue(), "zstd"))
    compare_reads(f"{rows // 3:,} rows in zstd", packed, None, False)
