"""Datasets that xarray writes, and comparisons with what its own engines read."""

import numpy as np
import pandas as pd
import xarray as xr
from hypothesis import strategies as st

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4", "zarr2", "zarr3"]
PACKING = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270.0, "_FillValue": -32767}
COMPARED_ENCODING = [
    "dtype",
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "units",
    "calendar",
    "coordinates",
    "_Encoding",
    "char_dim_name",
    "chunks",
    "shards",
    "chunksizes",
    "preferred_chunks",
    "contiguous",
    "zlib",
    "complevel",
    "shuffle",
    "source",
    "original_shape",
    "least_significant_digit",
]


def weather(day=0, steps=4):
    """One day, with a missing value, a packed variable and a static one."""
    rng = np.random.default_rng(abs(day))
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(24 * day + np.arange(steps), "h")
    t2m = rng.normal(280, 5, (steps, 5, 6))
    t2m[0, 1, 2] = np.nan
    dataset = xr.Dataset(
        {
            "t2m": (("time", "lat", "lon"), t2m, {"units": "K"}),
            "rain": (("time", "lat", "lon"), rng.random((steps, 5, 6), "f4")),
            "land": (("lat", "lon"), np.arange(30, dtype="i1").reshape(5, 6) % 2),
        },
        {"time": times, "lat": np.linspace(-2, 2, 5), "lon": np.arange(6, dtype="f4")},
        {"title": "Weather"},
    )
    dataset.t2m.encoding = dict(PACKING)
    return dataset


def save(dataset, form, name="data"):
    """Writes a dataset or a tree, and gives its path and the engine that xarray reads it with."""
    if form.startswith("zarr"):
        dataset.to_zarr(f"{name}.zarr", mode="w", zarr_format=int(form[-1]))
        return f"{name}.zarr", "zarr"
    dataset.to_netcdf(f"{name}.nc", format=form, engine="netcdf4")
    return f"{name}.nc", "netcdf4"


def save_days(count, form="NETCDF4"):
    return [save(weather(day), form, f"day{day:03}")[0] for day in range(count)]


def open_joined(paths, **options):
    """`open_mfdataset`, keeping static variables once."""
    settings = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "join": "exact"}
    return xr.open_mfdataset(paths, **settings | options)


def assert_matches(found, expected, encoding=COMPARED_ENCODING):
    """Identical, with the same types of values and of attributes, and the same encoding."""
    for name, theirs in expected.variables.items():
        assert found[name].dtype == theirs.dtype, name
    xr.testing.assert_identical(found.compute(), expected.compute())
    assert _types(found.attrs) == _types(expected.attrs)
    for name, theirs in expected.variables.items():
        ours = found.variables[name]
        assert ours.values.dtype == theirs.values.dtype, name
        stated_types = _types(theirs.attrs)
        # Zarr 3's fill value reaches xarray as a Python number, and we give it the variable's type.
        if type(theirs.attrs.get("_FillValue")) in (int, float):
            stated_types["_FillValue"] = theirs.dtype.type, theirs.dtype
        assert _types(ours.attrs) == stated_types, name
        for key in encoding:
            own, stated = ours.encoding.get(key), theirs.encoding.get(key)
            if key == "dtype" and isinstance(stated, np.dtype) and stated.kind != "T":
                assert own.metadata == stated.metadata, name
                stated = stated.newbyteorder("=")
            np.testing.assert_equal(own, stated, f"{name}: {key}")
    if encoding:
        assert found.encoding == expected.encoding


def _types(attrs):
    return {name: (type(value), getattr(value, "dtype", None)) for name, value in attrs.items()}


@st.composite
def datasets(draw, form):
    """Random variables of every kind that the format holds."""
    rng = np.random.default_rng(draw(st.integers(0, 1 << 16)))
    sizes = {name: draw(st.integers(1, 5)) for name in "xyz"}
    kinds = ["i1", "i2", "i4", "f4", "f8", "?", "packed", "time", "duration", "bytes", "text"]
    if not form.startswith("NETCDF3"):
        kinds += ["u1", "u2", "u4", "i8", "u8", "objects"]
    dataset = xr.Dataset(attrs=draw(_attributes(form)))
    for number in range(draw(st.integers(1, 4))):
        dims = draw(st.lists(st.sampled_from("xyz"), unique=True))
        shape = [sizes[name] for name in dims]
        kind = draw(st.sampled_from(kinds))
        encoding = dict(PACKING) if kind == "packed" else {}
        if dims and kind not in ("bytes", "text") and draw(st.booleans()):
            chunks = tuple(draw(st.integers(1, length)) for length in shape)
            encoding |= {"chunks": chunks, "chunksizes": chunks, "zlib": kind != "objects"}
        variable = xr.Variable(dims, _values(rng, kind, shape), draw(_attributes(form)), encoding)
        holder = dataset.coords if draw(st.integers(0, 3)) == 0 else dataset
        holder[f"v{number}"] = variable
    if "x" in dataset.dims and draw(st.booleans()):
        dataset.coords["x"] = np.arange(sizes["x"]) / 2
    return dataset


def _values(rng, kind, shape):
    counts = np.asarray(rng.integers(0, 100, shape))
    if kind in ("packed", "f4", "f8"):
        return np.where(counts < 15, np.nan, 250 + counts / 3).astype(kind.replace("packed", "f8"))
    if kind == "time":
        return np.datetime64("2001-02-03", "ns") + counts.astype("m8[h]")
    if kind == "duration":
        return counts.astype("m8[s]")
    words = {
        "bytes": np.array([b"", b"a", b"bc d"]),
        "text": np.array(["", "a", "é日"]),
        "objects": np.array(["", "a", "longer é"], object),
    }
    if kind in words:
        return words[kind][counts % 3, ...]
    return (counts % 2 if kind == "?" else counts).astype(kind)


def _attributes(form):
    values = ["", "text é", 7, 2.5, float("nan"), -float("inf"), [1, 2], [0.5, float("nan")]]
    if form.startswith("zarr"):
        values += [True, None, {"a": [1, "b"]}, ["a", "b"], "NaN"]
    else:
        values += [np.float32(0.1), np.int8(-3), np.array([1, 2], "i2")]
    if form == "NETCDF4":
        values += [["a", "bc"], np.uint64(2**63)]
    return st.dictionaries(st.sampled_from(["a", "b~c", "note"]), st.sampled_from(values))
