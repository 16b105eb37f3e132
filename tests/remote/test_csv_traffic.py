"""A remote CSV that is read whole crosses the network once."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from support import read_table

ROW_BYTES = 500


def serve(name, rows, compress=bytes):
    """Each row has a line end within quotes, so a block cannot start at just any line."""
    noise = np.random.default_rng(0).bytes(rows * ROW_BYTES // 2).hex()
    lines = (f'{n},"{noise[n * ROW_BYTES : (n + 1) * ROW_BYTES]}\n"\n' for n in range(rows))
    return Path("www", name).write_bytes(compress(("n,text\n" + "".join(lines)).encode()))


READS = {
    "read": lambda source: source.read(columns=["n"]).n.tolist(),
    "chunked": lambda source: [n for part in source.read_chunked(["n"]) for n in part.n],
    "where": lambda source: source.read(columns=["n"], where="n >= 0").n.tolist(),
}


@pytest.mark.parametrize(
    ("how", "blocksize"),
    [("read", None), ("read", "200kB"), ("read", "2MB"), ("chunked", "1MB"), ("where", "1MB")],
)
def test_blocks_are_fetched_once(web, how, blocksize):
    size = serve("t.csv", 6000)
    assert READS[how](sb.open(f"{web.url}/t.csv", blocksize=blocksize)) == list(range(6000))
    assert web.sent <= 1.1 * size


def test_a_compressed_file_is_fetched_once(web):
    size = serve("t.csv", 1500, gzip.compress)
    assert read_table(f"{web.url}/t.csv").num_rows == 1500
    assert web.sent <= 1.1 * size


def test_the_files_of_a_listing_are_fetched_once(web):
    Path("www/bucket").mkdir()
    size = sum(serve(f"bucket/{number}.csv", 600) for number in range(3))
    assert len(sb.open("s3://bucket/*.csv", storage_options=web.s3).read()) == 1800
    assert web.sent <= 1.1 * size
