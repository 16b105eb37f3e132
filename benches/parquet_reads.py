"""Conditions on Parquet files, whole reads and wide tables, beside pyarrow."""

import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import sourcebook as sb
from comparison import compare, print_header, timed

ROWS = 4_000_000
Filters = list[tuple[str, str, Any]]


def make_table(rows: int, first: int = 0) -> Any:
    """Sorted by `id`, with numbers and text in no order."""
    rng = np.random.default_rng(first)
    words = pa.array([f"station-{number}" for number in range(500)])
    return pa.table(
        {
            "id": np.arange(first, first + rows),
            "chance": rng.random(rows),
            "level": rng.normal(size=rows).astype("f4"),
            "count": rng.integers(0, 1000, rows),
            "site": words.take(rng.integers(0, len(words), rows)),
        }
    )


def write_sorted(path: Path, rows: int, group_rows: int, **options: Any) -> Path:
    with pq.ParquetWriter(path, make_table(0).schema, **options) as writer:
        for first in range(0, rows, ROWS):
            writer.write_table(make_table(min(ROWS, rows - first), first), group_rows)
    return path


def checksum(table: Any) -> int:
    total = 0
    for column in table.columns:
        values = column if pa.types.is_primitive(column.type) else _ranks(column)
        total = zlib.crc32(np.ascontiguousarray(values.to_numpy()).data, total)
    return total


def _ranks(column: Any) -> Any:
    """Text as numbers that depend only on its values."""
    return column.combine_chunks().dictionary_encode().indices


def compare_filter(name: str, path: Path, filters: Filters, target: float | None) -> None:
    """Both sides open the file anew each time."""
    where = " and ".join(f"{column} {operator} {value!r}" for column, operator, value in filters)
    peer = timed(lambda: pq.read_table(path, filters=filters or None), checksum)
    ours = timed(lambda: sb.open(path).to_arrow(where=where or None), checksum)
    compare(name, "pyarrow", peer, ours, target, rounds=7, digits=2)


def measure_conditions(folder: Path, rows: int) -> None:
    print_header(f"Parquet of {rows:,} rows and 5 columns")
    narrow: Filters = [("id", ">=", rows * 5 // 8), ("id", "<", rows * 5 // 8 + 1000)]
    path = folder / "sorted.parquet"
    write_sorted(path, rows, 100_000)
    compare_filter("1,000 sorted rows, in groups of 100,000", path, narrow, 1)
    compare_filter("0.1% of the rows, in no order", path, [("chance", "<", 0.001)], None)
    compare_filter("Half of the rows, in no order", path, [("chance", "<", 0.5)], None)
    compare_filter("All rows", path, [], None)
    write_sorted(path, rows, 1 << 20, write_page_index=False)
    compare_filter("1,000 sorted rows, in groups of a million", path, narrow, 1)
    write_sorted(path, rows, 1 << 20, write_page_index=True)
    compare_filter("The same, with a page index", path, narrow, 1)
    write_sorted(path, rows, 2000)
    compare_filter("1,000 sorted rows, in groups of 2,000", path, narrow, 1)
    path.unlink()


def read_file(path: Path) -> Any:
    """For a wide table this is pyarrow's fastest way."""
    return pq.ParquetFile(path).read()


def read_source(path: Path) -> Any:
    return sb.open(path).to_arrow()


def measure_wide(folder: Path, widths: list[int]) -> None:
    print_header("One row of Parquet")
    path = folder / "wide.parquet"
    for width in widths:
        pq.write_table(pa.table({f"c{at}": [float(at)] for at in range(width)}), path)
        peer = timed(partial(read_file, path), checksum)
        ours = timed(partial(read_source, path), checksum)
        compare(f"{width:,} columns", "pyarrow", peer, ours, 0.5, rounds=3, digits=2)
    path.unlink()


def measure_parquet(folder: Path) -> None:
    measure_conditions(folder, ROWS)
    measure_wide(folder, [3000, 30_000])


def measure_parquet_scale(folder: Path) -> None:
    measure_conditions(folder, 10 * ROWS)
    measure_wide(folder, [300_000])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (measure_parquet_scale if "scale" in sys.argv else measure_parquet)(Path(name))
