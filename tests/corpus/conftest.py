"""Tests over public files that other people wrote. They lie outside the project, in
$SOURCEBOOK_CORPUS, and no URL in them is ever opened."""

import os
from pathlib import Path

import pytest


def pytest_generate_tests(metafunc):
    corpus = Path(os.environ["SOURCEBOOK_CORPUS"]).resolve()
    for name, pattern in [("catalog_file", "catalogs/*.yaml"), ("hdf5_file", "pytables/*.h5")]:
        if name in metafunc.fixturenames:
            paths = sorted(corpus.glob(pattern))
            if not paths:
                pytest.fail(f"nothing matches {corpus / pattern}")
            metafunc.parametrize(name, paths, ids=[path.name for path in paths])
