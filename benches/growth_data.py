"""Writes each driver's data at any size along each of its dimensions."""

import io
import json
import tarfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import zarr
from numpy.typing import NDArray
from PIL import Image

Writer = Callable[[Path], object]
"""Writes one file or store at a path."""


def numbers(*shape: int) -> NDArray[Any]:
    return np.random.default_rng(0).random(shape, np.float32)


def word(number: int) -> str:
    """A name without digits, since `init` joins the files whose names differ only in those."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def records(rows: int, columns: int) -> NDArray[Any]:
    return numbers(rows, columns).view([(f"c{n}", "f4") for n in range(columns)]).ravel()


def table(rows: int, columns: int) -> pa.Table:
    return pa.table({f"c{n}": values for n, values in enumerate(numbers(columns, rows))})


def copies(folder: Path, names: Iterable[str], write: Writer) -> None:
    """Many small files with the same content."""
    first, *others = (folder / name for name in names)
    write(first)
    content = first.read_bytes()
    for path in others:
        path.write_bytes(content)


def npy(array: NDArray[Any]) -> Writer:
    def write(path: Path) -> None:
        # NumPy warns that a long header needs version 2 of the format.
        with warnings.catch_warnings(action="ignore"):
            np.save(path, array)

    return write


def npz(members: int, rows: int = 3) -> Writer:
    arrays: dict[str, Any] = dict.fromkeys((f"v{n}" for n in range(members)), numbers(rows))
    return lambda path: np.savez(path, **arrays)


def hdf5(array: NDArray[Any], **options: Any) -> Writer:
    def write(path: Path) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("v0", data=array, **options)

    return write


def hdf5_nodes(count: int, name: str = "v{}", libver: str = "earliest") -> Writer:
    def write(path: Path) -> None:
        with h5py.File(path, "w", libver=libver) as file:
            file[name.format(0)] = numbers(3)
            for number in range(1, count):
                node = name.format(number)
                if "/" in node:
                    file.create_group(node.rpartition("/")[0])
                h5py.h5o.copy(file.id, name.format(0).encode(), file.id, node.encode())

    return write


def netcdf(
    rows: int, variables: int = 1, start: int = 0, kind: Any = "NETCDF4", **options: Any
) -> Writer:
    def write(path: Path) -> None:
        with netCDF4.Dataset(path, "w", format=kind) as file:
            file.createDimension("time", rows)
            time = file.createVariable("time", "f8", ["time"])
            made = [
                file.createVariable(f"v{n}", "f4", ["time"], **options) for n in range(variables)
            ]
            time[:] = np.arange(start, start + rows)
            values = numbers(rows)
            for variable in made:
                variable[:] = values

    return write


def zarr_group(rows: int, chunk_rows: int, arrays: int = 1) -> Writer:
    """zarr-python writes one chunk, which is then copied, since it takes a millisecond for each."""

    def write(path: Path) -> None:
        group = zarr.open_group(path, mode="w")
        array = group.create_array(
            "v0", shape=(rows,), chunks=(chunk_rows,), dtype="f4", dimension_names=["time"]
        )
        array[:chunk_rows] = numbers(chunk_rows)
        description = (path / "v0/zarr.json").read_bytes()
        chunk = (path / "v0/c/0").read_bytes()
        for number in range(arrays):
            (path / f"v{number}/c").mkdir(parents=True, exist_ok=True)
            (path / f"v{number}/zarr.json").write_bytes(description)
            for place in range(rows // chunk_rows):
                (path / f"v{number}/c/{place}").write_bytes(chunk)

    return write


def csv(rows: int, columns: int) -> Writer:
    return lambda path: pyarrow.csv.write_csv(table(rows, columns), path)


def parquet(rows: int, columns: int, **options: Any) -> Writer:
    return lambda path: pq.write_table(table(rows, columns), path, **options)


def picture() -> bytes:
    encoded = io.BytesIO()
    Image.new("RGB", (8, 8)).save(encoded, "PNG")
    return encoded.getvalue()


def tar(images: int) -> Writer:
    def write(path: Path) -> None:
        content = picture()
        with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
            for number in range(images):
                member = tarfile.TarInfo(f"{number}.png")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    return write


def image_classes(folder: Path, classes: int, images: int) -> None:
    content = picture()
    for label in range(classes):
        (folder / word(label)).mkdir()
        for number in range(images):
            (folder / word(label) / f"{number}.png").write_bytes(content)


def catalog(entries: dict[str, tuple[str, dict[str, Any]]]) -> Writer:
    """Each entry is a driver and its arguments."""
    lines = (
        f"  {name}:\n    driver: {driver}\n    args: {json.dumps(args)}\n"
        for name, (driver, args) in entries.items()
    )
    text = "sources:\n" + "".join(lines)
    return lambda path: path.write_text(text)
