"""Listing a catalog, beside a Python process that does it with Intake."""

import statistics
import subprocess
import sys
import time
import zlib
from pathlib import Path

from comparison import Measure, compare, print_header

ENTRY = """\
  entry_{0}:
    description: The scans of site {0}
    driver: numpy
    parameters:
      year: {{description: Which year, type: int, default: 2024}}
    args:
      path: "{{{{ CATALOG_DIR }}}}/{0}/{{{{ year }}}}-*.npy"
      chunks: 1000
"""
WITH_INTAKE = "import sys, intake; print('name', *intake.open_catalog(sys.argv[1]), sep='\\n')"


def write_catalog(folder: Path, entries: int) -> Path:
    catalog = folder / f"catalog-{entries}.yaml"
    catalog.write_text("sources:\n" + "".join(map(ENTRY.format, range(entries))))
    return catalog


def listed(*command: str | Path) -> Measure:
    """A whole process, with the checksum of the first word of each line."""

    def measure() -> tuple[float, int]:
        start = time.perf_counter()
        lines = subprocess.check_output(command).splitlines()
        return time.perf_counter() - start, zlib.crc32(b" ".join(line.split()[0] for line in lines))

    return measure


def measure_listing(binary: str, folder: Path) -> None:
    print_header("`sourcebook list`")
    for entries, rounds in [(10, 15), (5000, 5)]:
        catalog = write_catalog(folder, entries)
        peer = listed(sys.executable, "-c", WITH_INTAKE, catalog)
        ours = listed(binary, "list", catalog)
        compare(f"{entries:,} entries", "Intake", peer, ours, 30, rounds)
    costs = []
    for entries in [5000, 20_000, 50_000]:
        ours = listed(binary, "list", write_catalog(folder, entries))
        seconds = statistics.median(ours()[0] for _ in range(5))
        costs.append(f"{1e6 * seconds / entries:.1f} µs at {entries:,}")
    print(f"\nAn entry takes {', '.join(costs)} entries.")
