"""Writes the data behind catalogs/demo.yaml with NumPy, PyTables, Pillow and netCDF4."""

import io
import shutil
import tarfile
from pathlib import Path

import netCDF4
import numpy as np
import tables
from PIL import Image, ImageDraw

DATA = Path(__file__).resolve().parent.parent / "catalogs" / "data"


def write_scans(folder: Path, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    for day in ["2024-03-01", "2024-03-02", "2024-03-03", "2025-03-01", "2025-03-02"]:
        np.save(folder / f"{day}.npy", rng.normal(100, 15, (40, 4)).round(1).astype("f4"))


def write_weather(path: Path, rng: np.random.Generator) -> None:
    columns = [
        ("hour", "i4"),
        ("station", "S8"),
        ("temperature", "f4"),
        ("humidity", "u1"),
        ("raining", "?"),
    ]
    rows = np.zeros(3 * 24 * 90, columns)
    rows["hour"] = np.arange(len(rows)) // 3
    rows["station"] = np.resize([b"harbour", b"airfield", b"summit"], len(rows))
    daily = -4 * np.cos(rows["hour"] / 24 * 2 * np.pi)
    noise = rng.normal(0, 1, len(rows))
    rows["temperature"] = (np.resize([12, 10, 2], len(rows)) + daily + noise).round(1)
    rows["humidity"] = rng.integers(40, 100, len(rows))
    rows["raining"] = rows["humidity"] > 90
    with tables.open_file(path, "w") as file:
        file.create_table(
            "/",
            "readings",
            rows,
            title="Hourly readings",
            filters=tables.Filters(complevel=5, complib="zlib", shuffle=True),
            chunkshape=1024,
            track_times=False,
        )


def draw_shape(kind: str, rng: np.random.Generator) -> bytes:
    image = Image.new("RGB", (48, 48), "white")
    left, top, size = rng.integers([2, 2, 16], [16, 16, 30]).tolist()
    colour = tuple(rng.integers(0, 200, 3).tolist())
    draw = ImageDraw.Draw(image)
    box = (left, top, left + size, top + size)
    if kind == "circle":
        draw.ellipse(box, colour)
    elif kind == "square":
        draw.rectangle(box, colour)
    else:
        draw.polygon([(left, top + size), (left + size // 2, top), box[2:]], colour)
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()


def write_shapes(folder: Path, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    for kind in ["circle", "square", "triangle"]:
        with tarfile.open(folder / f"{kind}.tar", "w") as tar:
            for number in range(1, 13):
                encoded = draw_shape(kind, rng)
                member = tarfile.TarInfo(f"{kind}_{number}.png")
                member.size = len(encoded)
                tar.addfile(member, io.BytesIO(encoded))


def write_climate(folder: Path) -> None:
    folder.mkdir(parents=True)
    lat = np.arange(-90, 91, 30)
    lon = np.arange(0, 360, 30)
    for day in range(3):
        hours = 24 * day + np.array([0, 12])
        coordinates = {
            "time": (hours, "i4", "hours since 2024-03-01"),
            "lat": (lat, "f4", "degrees_north"),
            "lon": (lon, "f4", "degrees_east"),
        }
        path = folder / f"2024-03-{day + 1:02}.nc"
        with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
            file.title = "Air temperature"
            for name, (values, dtype, units) in coordinates.items():
                file.createDimension(name, None if name == "time" else len(values))
                file.createVariable(name, dtype, [name])[:] = values
                file[name].units = units
            t2m = file.createVariable("t2m", "i2", list(coordinates))
            t2m.setncatts({"units": "K", "scale_factor": 0.01, "add_offset": 273.0})
            night = np.cos(np.radians(lon + 15 * hours[:, None, None]))
            t2m[:] = 250 + day + (50 - 4 * night) * np.cos(np.radians(lat))[:, None]


if __name__ == "__main__":
    shutil.rmtree(DATA, ignore_errors=True)
    generator = np.random.default_rng(0)
    write_scans(DATA / "scans", generator)
    write_weather(DATA / "weather.h5", generator)
    write_shapes(DATA / "shapes", generator)
    write_climate(DATA / "climate")
