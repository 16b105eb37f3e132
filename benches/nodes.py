"""Writes and then reads many small nodes of each kind, and prints memory and time as it goes.

python benches/nodes.py --kinds table indexed --children 1000 --rounds 100 --write
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import sourcebook as sb

KINDS = ["group", "array", "carray", "earray", "vlarray", "table", "indexed"]
FIGURES = ["VmSize", "VmRSS", "VmData", "VmStk", "VmExe", "VmLib"]
ROW = np.dtype([("var1", "i4"), ("var2", "S1"), ("var3", "f8")])
NUMBERS = np.array([1, 2, 3], "i4")

Report = Callable[[str], None]
"""Is told `round` while the file is still open, and then `close`."""


def write_ours(path: Path, kind: str, children: int, report: Report) -> None:
    with sb.hdf5.File(path, "w") as file:
        for child in range(children):
            name = f"/{kind}{child}"
            title = f"child: {child}"
            if kind == "group":
                file.create_group(name, title=title)
            elif kind == "array":
                file.create_array(name, NUMBERS, title=title)
            elif kind == "carray":
                file.create_carray(name, NUMBERS.shape, NUMBERS.dtype, title=title)[:] = NUMBERS
            elif kind == "earray":
                file.create_earray(name, (0,), NUMBERS.dtype, title=title).append(NUMBERS)
            elif kind == "vlarray":
                file.create_vlarray(name, NUMBERS.dtype, title=title).append(NUMBERS)
            else:
                table = file.create_table(name, ROW, title=title)
                table.append([(child, b"a", 0.5)])
                if kind == "indexed":
                    table.create_index("var1")
        report("round")
    report("close")


def write_pytables(path: Path, kind: str, children: int, report: Report) -> None:
    import tables

    atom = tables.Int32Atom()
    with tables.open_file(str(path), "w") as file:
        root = file.root
        for child in range(children):
            name = f"{kind}{child}"
            title = f"child: {child}"
            if kind == "group":
                file.create_group(root, name, title)
            elif kind == "array":
                file.create_array(root, name, NUMBERS, title)
            elif kind == "carray":
                file.create_carray(root, name, atom, NUMBERS.shape, title)[:] = NUMBERS
            elif kind == "earray":
                file.create_earray(root, name, atom, (0,), title).append(NUMBERS)
            elif kind == "vlarray":
                file.create_vlarray(root, name, atom, title).append(NUMBERS)
            else:
                table = file.create_table(root, name, ROW, title)
                table.append([(child, b"a", 0.5)])
                if kind == "indexed":
                    table.cols.var1.create_index()
        report("round")
    report("close")


def read_ours(path: Path, kind: str, children: int, report: Report) -> None:
    catalog = sb.open_catalog(path)
    for child in range(children):
        node: Any = catalog[f"{kind}{child}"]
        assert node.metadata["title"] == f"child: {child}"
        if kind != "group":
            assert len(
                node.read() if kind.endswith("array") and kind != "vlarray" else node.to_arrow()
            )
            node.close()
    report("round")
    del catalog
    report("close")


def read_pytables(path: Path, kind: str, children: int, report: Report) -> None:
    import tables

    with tables.open_file(str(path)) as file:
        for child in range(children):
            node = file.get_node(f"/{kind}{child}")
            assert node._v_title == f"child: {child}"
            assert kind == "group" or len(node.read())
        report("round")
    report("close")


class Log:
    def __init__(self) -> None:
        self.start = self.last = time.perf_counter()
        self.label = ""
        print(f"{'':38}", *(f"{name:>8}" for name in [*FIGURES, "files", "total s", "delta s"]))

    def __call__(self, moment: str) -> None:
        now = time.perf_counter()
        status = dict(
            line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines()
        )
        sizes = [int(status[name].split()[0]) for name in FIGURES]
        counts = (f"{count:8}" for count in [*sizes, len(os.listdir("/proc/self/fd"))])  # noqa: PTH208
        print(
            f"{self.label + ', after ' + moment:38}",
            *counts,
            f"{now - self.start:8.3f} {now - self.last:8.3f}",
        )
        self.last = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description="Memory, in KiB, and time for many small nodes.")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("-w", "--write", action="store_true", help="only write")
    parser.add_argument("-r", "--read", action="store_true", help="only read")
    parser.add_argument("-n", "--children", type=int, default=1000, metavar="N")
    parser.add_argument("-k", "--rounds", type=int, default=3, metavar="K")
    parser.add_argument("--pytables", action="store_true", help="measure PyTables instead")
    options = parser.parse_args()
    write, read = (write_pytables, read_pytables) if options.pytables else (write_ours, read_ours)
    steps = [("write", write)] * (options.write or not options.read)
    steps += [("read", read)] * (options.read or not options.write)
    log = Log()
    # Here, since the system's temporary folder may be memory.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path = Path(folder) / "nodes.h5"
        for kind in options.kinds:
            if steps[0][0] == "read":
                write(path, kind, options.children, lambda _: None)
            for action, step in steps:
                log.last = time.perf_counter()
                for number in range(1, options.rounds + 1):
                    log.label = f"{action} {kind} {number}"
                    step(path, kind, options.children, log)


if __name__ == "__main__":
    main()
