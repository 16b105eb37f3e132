"""Seeded random steps against a model, with PyTables and our writer taking turns."""

from contextlib import ExitStack

import h5py
import numpy as np
import pytest

import sourcebook as sb
import written
from written import after, check, create, perform, perform_with_pytables, pytables


@pytest.mark.parametrize("seed", range(12))
def test_random_steps_give_the_model(seed):
    rng = np.random.default_rng(seed)
    model = written.empty_model()
    for turn in range(seed % 2, 5):
        is_ours = turn % 2 == 0
        with ExitStack() as stack:
            file = stack.enter_context(
                sb.hdf5.File("f.h5", "a") if is_ours else pytables("f.h5", "a")
            )
            if is_ours and seed % 3 == 0:
                # With a reader there, nothing is moved or changed in place.
                stack.enter_context(h5py.File("f.h5"))
            for _ in range(60 if is_ours else 25):
                step = written.random_step(model, rng)
                (perform if is_ours else perform_with_pytables)(file, step)
                model = after(model, step)
        check("f.h5", model)


@pytest.mark.parametrize("order", ["ascending", "descending", "random"])
def test_chunks_come_in_any_order_and_pytables_fills_the_gaps(order):
    cells = [(row, column) for row in range(90) for column in range(90)]
    cells = {"ascending": cells, "descending": cells[::-1]}.get(order) or list(
        map(tuple, np.random.default_rng(0).permutation(cells))
    )
    expected = np.arange(1, 8101, dtype="i4").reshape(90, 90)
    with sb.hdf5.File("f.h5", "w") as file:
        array = file.create_carray("/c", (90, 90), "i4", chunk_shape=(1, 1))
        for cell in cells:
            if expected[cell] % 4:
                array[cell] = expected[cell]
    with h5py.File("f.h5", "a") as file:
        assert np.array_equal(file["c"][...], np.where(expected % 4, expected, 0))
        array = file["c"]
        for cell in cells:
            if expected[cell] % 4 == 0:
                array[cell] = expected[cell]
    check("f.h5", after(written.empty_model(), create("/c", "carray", expected)))


@pytest.mark.parametrize("order", ["ascending", "descending", "random"])
def test_a_large_group_is_a_tree_that_libhdf5_searches_and_changes(order):
    names = [f"child{number:05}" for number in range(9000)]
    given = {"ascending": names, "descending": names[::-1]}.get(order) or np.random.default_rng(
        0
    ).permutation(names)
    with sb.hdf5.File("f.h5", "w") as file:
        for name in given:
            file.create_group(f"/g/{name}")
    with h5py.File("f.h5", "a") as file:
        group = file["g"]
        assert list(group) == names and all(name in group for name in names)
        for name in names[1000:1700]:
            del group[name]
        for name in names[::9]:
            group.create_group(f"{name}b")
    names = sorted(names[:1000] + names[1700:] + [f"{name}b" for name in names[::9]])
    with sb.hdf5.File("f.h5", "a") as file:
        assert all(f"/g/{name}" in file for name in names[::7]) and "/g/child01200" not in file
        for name in names[::11]:
            file.create_group(f"/g/{name}c")
    with h5py.File("f.h5") as file:
        group = file["g"]
        names = sorted(names + [f"{name}c" for name in names[::11]])
        assert list(group) == names and all(name in group for name in names)


def test_a_tree_of_three_levels_of_chunks():
    expected = np.arange(300_000, dtype="i4")
    with sb.hdf5.File("f.h5", "w") as file:
        array = file.create_earray("/e", (0,), "i4", chunk_shape=1)
        array.append(expected[:262_100])
        for value in expected[262_100:262_200]:
            array.append(value)
        array.append(expected[262_200:-5])
    with pytables("f.h5", "a") as file:
        file.root.e.append(expected[-5:])
    with pytables("f.h5") as file:
        for at in [0, 63, 64, 4095, 4096, 262_143, 262_144, 299_994, 299_999]:
            assert file.root.e[at] == at
    assert np.array_equal(sb.open("f.h5").read(), expected)
