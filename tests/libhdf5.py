"""Writes what h5py has no call for, through the libhdf5 that it has loaded."""

import ctypes

import h5py
import numpy as np

# A lookup in one of h5py's modules also searches the libraries that it depends on.
LIBRARY = ctypes.CDLL(h5py.h5p.__file__)


def call(name, *args):
    """h5py's objects are passed as their identifiers."""
    passed = [ctypes.c_int64(arg.id) if hasattr(arg, "id") else arg for arg in args]
    assert getattr(LIBRARY, name)(*passed) >= 0, name


def file_with_shared_messages(path, *indexes):
    """Each index is a mask of the kinds of message that it shares."""
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    call("H5Pset_shared_mesg_nindexes", creation, len(indexes))
    for number, kinds in enumerate(indexes):
        call("H5Pset_shared_mesg_index", creation, number, kinds, 1)
    return h5py.File(h5py.h5f.create(path.encode(), fcpl=creation))


def write_revised_references(file, name, targets):
    """A target is a path, a path and a dataspace with a selection, or `None`."""
    default = ctypes.c_int64(0)
    kind = ctypes.c_int64.in_dll(LIBRARY, "H5T_STD_REF_g")
    references = (ctypes.c_char * 64 * len(targets))()
    for reference, target in zip(references, targets, strict=True):
        if isinstance(target, str):
            call("H5Rcreate_object", file.id, target.encode(), default, reference)
        elif target:
            call("H5Rcreate_region", file.id, target[0].encode(), target[1], default, reference)
    LIBRARY.H5Dcreate2.restype = ctypes.c_int64
    space = h5py.h5s.create_simple((len(targets),))
    file_id, space_id = map(ctypes.c_int64, [file.id.id, space.id])
    dataset = ctypes.c_int64(
        LIBRARY.H5Dcreate2(file_id, name.encode(), kind, space_id, default, default, default)
    )
    call("H5Dwrite", dataset, kind, default, default, default, references)
    call("H5Dclose", dataset)
    for reference, target in zip(references, targets, strict=True):
        if target:
            call("H5Rdestroy", reference)


def integer_type(base, bits, offset=0, size=None):
    kind = base.copy()
    kind.set_size(max(size or 0, kind.get_size()))
    kind.set_precision(bits)
    kind.set_offset(offset)
    kind.set_size(size or kind.get_size())
    return kind


def float_type(base, exponent, mantissa, size, bias, offset=0):
    kind = base.copy()
    sign_at = offset + exponent + mantissa
    kind.set_fields(sign_at, offset + mantissa, exponent, offset, mantissa)
    kind.set_precision(sign_at + 1)
    kind.set_size(size)
    kind.set_ebias(bias)
    return kind


def write_as(file, name, kind, data, nbit=False):
    """libhdf5 converts the data to the stored type."""
    data = np.ascontiguousarray(data)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if nbit:
        creation.set_chunk(tuple(max(1, len_ * 2 // 3) for len_ in data.shape))
        creation.set_filter(h5py.h5z.FILTER_NBIT)
    space = h5py.h5s.create_simple(data.shape)
    dataset = h5py.h5d.create(file.id, name.encode(), kind, space, creation)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, data)
    return dataset


def write_virtual(file, name, shape, mappings, dtype="i4", fill=-1):
    """A mapping is a target, a file, a dataset, its shape and what is taken of it.

    A selection is `None` for everything, or a list of `(start, count, stride, block)`.
    """

    def space(shape, slabs):
        selected = h5py.h5s.create_simple(shape, (h5py.h5s.UNLIMITED,) * len(shape))
        for number, slab in enumerate(slabs or []):
            operation = h5py.h5s.SELECT_OR if number else h5py.h5s.SELECT_SET
            selected.select_hyperslab(*slab, op=operation)
        return selected

    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.array([fill], dtype))
    for target, source_file, source, source_shape, taken in mappings:
        names = source_file.encode(), source.encode()
        creation.set_virtual(space(shape, target), *names, space(source_shape, taken))
    kind = h5py.h5t.py_create(np.dtype(dtype))
    h5py.h5d.create(file.id, name.encode(), kind, space(shape, None), creation)
