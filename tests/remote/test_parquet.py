"""The requests and bytes that Parquet files cost on a server."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sourcebook as sb


def write(rows, columns, **options):
    rng = np.random.default_rng(0)
    table = pa.table({"n": np.arange(rows)} | {f"c{at}": rng.random(rows) for at in range(columns)})
    pq.write_table(table, "www/t.parquet", **options)
    return table, Path("www/t.parquet").stat().st_size


def test_neighbouring_chunks_share_requests(web):
    table, size = write(20_000, 49, row_group_size=1000)
    url = f"{web.url}/t.parquet"
    assert sb.open(url).to_arrow().equals(table)
    assert len(web.log) <= 25
    assert web.sent < 1.05 * size

    web.log.clear()
    assert sb.open(url).to_arrow(columns=["c7", "c8"]).equals(table.select(["c7", "c8"]))
    assert len(web.log) <= 25
    assert web.sent < size / 8

    web.log.clear()
    assert sb.open(url).to_arrow(where="n == 12345").equals(table[12345:12346])
    assert len(web.log) <= 6
    assert web.sent < size / 8


@pytest.mark.parametrize("has_page_index", [True, False])
def test_a_few_rows_of_a_large_row_group(web, has_page_index):
    options = {"use_dictionary": False, "max_rows_per_page": 2000}
    table, size = write(100_000, 4, write_page_index=has_page_index, **options)
    source = sb.open(f"{web.url}/t.parquet")
    assert source.to_arrow(slice(5)).equals(table[:5])
    assert web.sent < size / 4

    web.log.clear()
    assert source.to_arrow(where="n in [45000, 90000]").equals(table.take([45_000, 90_000]))
    assert len(web.log) <= 16
    assert web.sent < (size / 10 if has_page_index else size)
