"""A model of a file that is written step by step, and the readers that judge the file by it."""

import copy
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import h5py
import numpy as np
import tables

import sourcebook as sb
from support import values

ROW = np.dtype([("n", "i4"), ("x", "f8"), ("s", "S3")])
ELEMENTS = ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", "S5"]
CODECS = [None, None, "zlib", "zlib", "blosc", "blosc:zstd", "blosc:zlib"]
CLASSES = {
    name.lower(): getattr(tables, name)
    for name in ["Group", "Array", "CArray", "EArray", "VLArray", "Table"]
}


@contextmanager
def pytables(path, mode="r"):
    """With warnings as errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with tables.open_file(path, mode) as file:
            yield file


def rows(start, stop):
    made = np.zeros(stop - start, ROW)
    made["n"] = np.arange(start, stop)
    made["x"] = made["n"] / 2
    made["s"] = b"abc"
    return made


@dataclass
class Node:
    kind: str
    data: object = None
    title: str = ""
    options: dict = field(default_factory=dict)
    attrs: dict = field(default_factory=dict)
    axis: int = 0


def create(path, kind, data=None, title="", axis=0, **options):
    """`data` is an array's values, or else gives the shape and type."""
    return ("create", path, Node(kind, data, title, options, axis=axis))


def perform(file, step):
    """Does a step with our writer."""
    action, path, value = step
    if action == "create":
        arguments = {
            "group": lambda: (),
            "array": lambda: (value.data,),
            "carray": lambda: (value.data.shape, value.data.dtype),
            "earray": lambda: (value.data.shape, value.data.dtype),
        }.get(value.kind, lambda: (value.data.dtype,))()
        getattr(file, f"create_{value.kind}")(path, *arguments, title=value.title, **value.options)
    elif action == "write":
        file[path][value[0]] = value[1]
    elif action == "attribute":
        file[path].attrs[value[0]] = value[1]
    else:
        getattr(file[path], action)(value)


def perform_with_pytables(file, step):
    action, path, value = step
    if action == "create":
        filters = (
            tables.Filters(1, value.options["compression"])
            if value.options.get("compression")
            else None
        )
        chunked = {"filters": filters, "chunkshape": value.options.get("chunk_shape")}
        atom = (
            value.data is not None
            and not value.data.dtype.names
            and tables.Atom.from_dtype(value.data.dtype)
        )
        arguments = {
            "group": dict,
            "array": lambda: {"obj": value.data},
            "vlarray": lambda: {"atom": atom},
            "table": lambda: {"description": value.data.dtype, **chunked},
        }.get(value.kind, lambda: {"atom": atom, "shape": value.data.shape, **chunked})()
        parent, name = path.rsplit("/", 1)
        getattr(file, f"create_{value.kind}")(parent or "/", name, title=value.title, **arguments)
    elif action == "write":
        file.get_node(path)[value[0]] = value[1]
    elif action == "attribute":
        file.get_node(path)._v_attrs[value[0]] = value[1]
    elif action == "create_index":
        column = file.get_node(path).colinstances[value]
        column.reindex() if column.is_indexed else column.create_index()
    elif action == "truncate":
        # PyTables leaves an index as it is, and wrong.
        for column in file.get_node(path).colindexes.copy():
            file.get_node(path).colinstances[column].remove_index()
        file.get_node(path).truncate(value)
    else:
        file.get_node(path).append(value)
        file.get_node(path).flush()


def after(model, step):
    """The model after a step."""
    action, path, value = step
    node = copy.copy(value if action == "create" else model[path])
    if action == "create" and node.kind == "vlarray":
        node.options = {**node.options, "dtype": node.data.dtype}
        node.data = []
    elif action == "append":
        is_list = node.kind == "vlarray"
        node.data = (
            [*node.data, value] if is_list else np.concatenate([node.data, value], node.axis)
        )
    elif action == "write":
        node.data = node.data.copy()
        node.data[value[0]] = value[1]
    elif action == "truncate":
        node.data = node.data[:value]
    elif action == "attribute":
        node.attrs = {**node.attrs, value[0]: value[1]}
    return {**model, path: node}


def empty_model():
    return {"/": Node("group")}


def plain_values(dtype, shape, seed):
    """Without zeros within strings, where h5py cuts PyTables' strings short."""
    made = values(dtype, shape, seed)
    for part in [made[name] for name in made.dtype.names] if made.dtype.names else [made]:
        if part.dtype.kind == "S":
            part[...] = np.char.replace(part, b"x\0y", b"xy") if part.size else part
    return made


def random_step(model, rng):
    path = str(rng.choice(list(model)))
    node = model[path]
    seed = int(rng.integers(1 << 30))
    if rng.random() < 0.15:
        value = [seed, seed / 7, "é." * (seed % 300), np.arange(seed % 9 + 1), True][seed % 5]
        return ("attribute", path, (f"a{rng.integers(4)}", value))
    if node.kind in ("group", "array"):
        groups = [path for path, node in model.items() if node.kind == "group"]
        return _random_node(f"{rng.choice(groups).rstrip('/')}/n{seed}", rng, seed)
    count = int(rng.choice([0, 1, 1, 1, 2, 7, 90, 400]))
    if node.kind == "vlarray":
        return ("append", path, plain_values(node.options["dtype"], count, seed))
    if node.kind == "carray":
        starts = [int(rng.integers(length)) for length in node.data.shape]
        key = tuple(slice(start, start + int(rng.integers(1, 12))) for start in starts)
        return ("write", path, (key, plain_values(node.data.dtype, node.data[key].shape, seed)))
    if node.kind == "table" and rng.random() < 0.25:
        return (
            ("create_index", path, "n")
            if seed % 2
            else ("truncate", path, seed % (len(node.data) + 1))
        )
    shape = [count if axis == node.axis else length for axis, length in enumerate(node.data.shape)]
    return ("append", path, plain_values(node.data.dtype, shape, seed))


def _random_node(path, rng, seed):
    kind = str(rng.choice([*CLASSES, "table"]))
    title = ["", "A title.", "été"][seed % 3]
    dtype = np.dtype(rng.choice(ELEMENTS))
    shape = list(rng.integers(1, 25, rng.integers(1, 4)))
    axis = 0
    if kind in ("group", "array"):
        return create(
            path, kind, None if kind == "group" else plain_values(dtype, shape, seed), title
        )
    if kind == "table":
        dtype = np.dtype([("n", "i2"), ("v", dtype), ("m", "f4", (2,))])
        shape = [0]
    elif kind == "vlarray":
        dtype = np.dtype(rng.choice(["i1", "i4", "f8"]))
        shape = [0]
    elif kind == "earray":
        shape = [length % 4 + 1 for length in shape]
        axis = seed % len(shape)
        shape[axis] = 0
    chunk_shape = (
        tuple(int(rng.integers(1, min(length or 9, 9) + 1)) for length in shape)
        if seed % 4
        else None
    )
    options = {"compression": CODECS[rng.integers(len(CODECS))], "chunk_shape": chunk_shape}
    return create(path, kind, np.zeros(shape, dtype), title, axis, **options)


def assert_equal(found, expected):
    if isinstance(expected, list):
        assert len(found) == len(expected)
        assert [
            np.asarray(row, own.dtype).tobytes() for row, own in zip(found, expected, strict=True)
        ] == [row.tobytes() for row in expected]
    else:
        assert found.shape == expected.shape
        assert np.asarray(found).astype(expected.dtype).tobytes() == expected.tobytes()


def check_pytables(path, model):
    with pytables(path) as file:
        assert {node._v_pathname for node in file.walk_nodes()} == set(model)
        for name, expected in model.items():
            node = file.get_node(name)
            assert type(node) is CLASSES[expected.kind] or name == "/"
            # PyTables gives some of its own titles back as bytes.
            assert node._v_title in (expected.title, expected.title.encode())
            assert set(node._v_attrs._f_list()) == set(expected.attrs)
            assert all(
                np.array_equal(node._v_attrs[key], value) for key, value in expected.attrs.items()
            )
            if expected.kind != "group":
                assert_equal(node.read(), expected.data)
            if expected.kind == "table" and node.indexed:
                found = node.get_where_list("(n > 3) & (n < 9000)", sort=True)
                numbers = expected.data["n"]
                assert list(found) == list(np.flatnonzero((numbers > 3) & (numbers < 9000)))


def check_h5py(path, model):
    with h5py.File(path) as file:
        for name, expected in model.items():
            assert all(key in file[name].attrs for key in expected.attrs)
            if expected.kind != "group" and "blosc" not in str(expected.options.get("compression")):
                assert_equal(file[name][...], expected.data)


def check_ours(path, model):
    for name, expected in model.items():
        if expected.kind == "group":
            continue
        source = sb.open(path, key=name)
        assert source.metadata.get("title", "") == expected.title
        if expected.kind == "vlarray":
            assert_equal(source.to_arrow().column(0).to_pylist(), expected.data)
        else:
            assert_equal(np.asarray(source), expected.data)
        source.close()


def check(path, model):
    for judge in (check_pytables, check_h5py, check_ours):
        judge(path, model)
