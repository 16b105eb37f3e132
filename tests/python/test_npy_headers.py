"""A header that NumPy refuses never gives values, and any other gives NumPy's."""

import io
import random
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from support import assert_same

DESCRS = [
    "'<f8'",
    "'>i2'",
    "'|S3'",
    "'<M8[15m]'",
    "[('a', '<i4'), ('', '|V2'), ('b', '>f4', (2, 3))]",
    "[(('title', 'a'), '|u1'), ('b', [('c', '<i2', (2,))], (1,)), ('d', ('<i2', (2,)), (3,))]",
]
NUMBERS = "0 1 3 00 03 -1 3L 2147483648 9223372036854775808 True None () [] (2,) [2] (0,) {} L"
TEXTS = "'' 'a' 'b' 'S0' 'V0' 'U1' '<float64' 'float64' 'M8[3000000000s]' b'a' u'a' 'shape'"
PIECES = [
    *NUMBERS.split(),
    *TEXTS.split(),
    *["'x': 1,", "'descr': 'u1',", "[]: 1,", "b'\xe9'", ", (2,)", "('', 'u1', 2),"],
    *"()[]{},:'\"\\#bu<|+- \t\n\r\0\v\f\x1c\x85\xa0",
]
DATA = random.Random(0).randbytes(4096)


def npy(header, version=1):
    text = header.encode("utf-8" if version == 3 else "latin-1")
    length = len(text).to_bytes(2 if version == 1 else 4, "little")
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + DATA


def compare(content):
    """Whether both read it. It fails if only Sourcebook does, or if they differ."""
    # Some file systems flush a file that is overwritten.
    Path("a.npy").unlink(missing_ok=True)
    Path("a.npy").write_bytes(content)
    try:
        found = sb.open("a.npy").read()
    except sb.Error:
        return False
    with warnings.catch_warnings(action="ignore"):
        assert_same(found, np.load("a.npy"))
    return True


def mutated(rng):
    header = f"{{'descr': {rng.choice(DESCRS)}, 'fortran_order': True, 'shape': (2, 3), }}  \n"
    tokens = re.findall(r"'[^']*'|\([\d, ]*\)|\w+|.|\n" if rng.random() < 0.7 else r".|\n", header)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.randrange(2)] = [rng.choice([*PIECES, "", *tokens[:20]])]
    return "".join(tokens)


def test_mutated_headers():
    rng = random.Random(0)
    read = 0
    for _ in range(2500):
        header = mutated(rng)
        try:
            read += compare(npy(header, rng.choice([1, 2, 3])))
        except Exception as error:
            pytest.fail(f"{header!r}: {error!r}")
    assert read > 120


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2,), 'scale': 10}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2)}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': [2]}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (02,)}",
        "{'descr': b'<f8', 'fortran_order': False, 'shape': (2,)}",
        "{'descr': '<float64', 'fortran_order': False, 'shape': (2,)}",
        "{'descr': [(('a', 'a'), 'u1')], 'fortran_order': False, 'shape': (2,)}",
        "{'descr': [('a\n', 'u1')], 'fortran_order': False, 'shape': (2,)}",
        "{'descr': '<f8',\xa0'fortran_order': False, 'shape': (2,)}",
    ],
)
def test_headers_that_numpy_refuses(header):
    with pytest.raises(Exception, match=r"(?i)header|valid|title|multi-line|unterminated"):
        np.load(io.BytesIO(npy(header)))
    assert not compare(npy(header))


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,),"descr":"float64","fortran_order":False}',
        " {'descr': [(u'a', '<f8', 2L)],\r\n 'fortran_order': False, 'shape': (2L,), }\n   ",
        "{'descr': [((b'title', 'a'), 'u1'), ('', 'u1', 2)], 'fortran_order': False, 'shape': ()}",
    ],
)
def test_unusual_headers_that_numpy_reads(header):
    assert compare(npy(header))
