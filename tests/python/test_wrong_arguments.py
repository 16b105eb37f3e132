"""Whatever is passed to a public function, its failure is an sb.Error."""

import inspect
import itertools
import pickle
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sourcebook as sb
from support import DEMO

ODD = [None, -1, 2**64, 1.5, "x", "\ud800", b"\xff", ["\ud800"], [[1], 2], {1: 2}, object()]
ODD += [slice(None, None, 2**64), slice("a"), np.zeros((2, 2))]
# A value for each parameter that has no default, so that the others are reached.
USUAL = {
    "path": "out.npy",
    "folder": "data",
    "name": "new",
    "driver": "numpy",
    "text": "hour",
    "index": 0,
    "key": 0,
    "batch_size": 2,
}
# These change the whole process, or need an OpenCL device.
LEFT_OUT = {"register_store", "set_chunk_cache_size", "set_threads", "to_device"}
SPECIAL = {"__call__", "__getitem__", "__array__"}


def test_another_librarys_error_keeps_its_class():
    np.save("a.npy", [1])
    with pytest.raises(UnicodeEncodeError, match="surrogates") as caught:
        sb.open("a.npy").export("\ud800.npy")
    assert (caught.value.reason, caught.value.start) == ("surrogates not allowed", 0)
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, sb.Error) and isinstance(again, UnicodeEncodeError)
    assert str(again) == str(caught.value)


def test_such_an_error_passes_through_a_transform():
    source = sb.open_catalog(DEMO).shapes
    with pytest.raises(UnicodeEncodeError, match="surrogates"):
        source.with_transform(lambda _: sb.Cache("\ud800"))[0]


def test_odd_arguments_of_the_writer_the_series_and_the_transforms():
    names = (f"n{number}" for number in itertools.count())
    images = sb.open_catalog(DEMO).shapes.with_transform(len)
    odd = [*ODD, 10**400, "i8,(", np.array(1), pd.Series([1]), pa.chunked_array([[1]])]
    with sb.hdf5.File("a.h5", "w") as file:
        calls = [
            lambda value: sb.hdf5.File(value, "w").close(),
            lambda value: file.create_carray(next(names), value, "i4"),
            lambda value: file.create_carray(next(names), 2, "i4", level=value),
            lambda value: file.create_table(next(names), value),
            file.create_table("table", [("a", "i8"), ("b", "f4")]).append,
            lambda value: sb.series.Series(file, next(names), value),
            lambda value: sb.series.ErrorSeries(file, next(names), index_dtype=value),
            sb.series.SeriesArray,
            lambda value: sb.vision.Dataset(value, len),
            lambda value: sb.vision.Transform(train=value, flip=value),
            lambda value: sb.vision.Transform(interpolation=value),
            images.__getitems__,
        ]
        for call in calls:
            refused = 0
            for value in odd:
                try:
                    call(value)
                except sb.Error:
                    refused += 1
            assert refused
        assert file.create_carray("one", np.array(3), "i4").shape == (3,)


def subjects():
    catalog = sb.open_catalog(shutil.copytree(DEMO.parent, "demo") + "/demo.yaml")
    np.save("a.npy", np.ones((3, 2)))
    Path("a.csv").write_text("a\n1\n")
    return {
        "sb": lambda: sb,
        "catalog": lambda: catalog,
        "array": lambda: sb.open("a.npy"),
        "table": lambda: sb.open("a.csv"),
        "images": lambda: catalog.shapes,
        "dataset": lambda: catalog.climate,
        "builder": sb.CatalogBuilder,
        "figure": sb.open("a.npy").plot,
        "batches": lambda: sb.open("a.npy").batches(2),
    }


def functions(subject):
    names = sb.__all__ if subject is sb else dir(type(subject))
    for name in names:
        found = inspect.getattr_static(subject, name)
        is_public = not name.startswith("_") or name in SPECIAL
        is_ours = str(getattr(found, "__module__", "")).startswith("sourcebook")
        is_callable = inspect.isroutine(found) or found in (sb.Cache, sb.CatalogBuilder)
        if is_public and is_ours and is_callable and name not in LEFT_OUT:
            yield name, getattr(subject, name)


def odd_calls(function):
    """Arguments of which one is odd, and its name."""
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    usual = {it.name: USUAL.get(it.name) for it in named if it.default is it.empty}
    if "source" in usual:
        usual["source"] = sb.open("a.npy")
    further = ["chunks"] * any(it.kind is it.VAR_KEYWORD for it in parameters)
    for name, value in itertools.product([it.name for it in named] + further, ODD):
        yield name, usual | {name: value}


@pytest.mark.parametrize(
    "kind",
    ["sb", "catalog", "array", "table", "images", "dataset", "builder", "figure", "batches"],
)
def test_odd_arguments(kind):
    shutil.copytree(DEMO.parent / "data/scans", "data")
    subject = subjects()[kind]()
    foreign = []
    for name, function in functions(subject):
        for parameter, arguments in odd_calls(function):
            try:
                with warnings.catch_warnings(action="ignore"):
                    result = function(**arguments)
                    if isinstance(result, Iterator):
                        next(result, None)
            except sb.Error:
                pass
            except Exception as error:
                foreign.append(
                    f"{name}({parameter}={arguments[parameter]!a}): {error!a}"[:150].replace(
                        "\n", ""
                    )
                )
    assert not foreign, "\n".join(foreign)
