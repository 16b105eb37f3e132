"""The time and memory of `plot`, on a short and a long series."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tables

COLUMNS = [("epoch", "i8"), ("minibatch", "i8"), ("loss", "f4"), ("accuracy", "f4")]
EPOCH_ROWS = 1_000_000


def write_series(path: Path, epochs: int) -> None:
    rng = np.random.default_rng(0)
    rows = np.zeros(EPOCH_ROWS, COLUMNS)
    with tables.open_file(path, "w") as file:
        table = file.create_table("/", "train", rows.dtype, expectedrows=epochs * EPOCH_ROWS)
        for epoch in range(epochs):
            rows["epoch"] = epoch
            rows["minibatch"] = np.arange(EPOCH_ROWS)
            rows["loss"], rows["accuracy"] = rng.random((2, EPOCH_ROWS))
            rows["loss"][12_345] = 2 + epoch
            table.append(rows)
    os.sync()


def measure_plots(binary: str, folder: Path, peak_mib: Callable[[list[str]], float]) -> None:
    print("\n| Two curves of a series to PNG | Time | Peak resident |\n|---|---|---|")
    for epochs in (2, 50):
        path = folder / "series.h5"
        write_series(path, epochs)
        drawn = json.loads(subprocess.check_output([binary, "plot", path, "--json"]))
        if [y for _, y in drawn["curves"][0]["points"] if y > 1] != list(range(2, 2 + epochs)):
            raise SystemExit("a spike was lost")
        command = [binary, "plot", str(path), "--to", str(folder / "series.png")]
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run(command, check=True)
            seconds.append(time.perf_counter() - start)
        cells = f"{np.median(seconds):.2f} s | {peak_mib(command):.0f} MiB"
        print(f"| {epochs} million rows | {cells} |", flush=True)
        path.unlink()
