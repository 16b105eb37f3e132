"""Tests over public files that other people wrote. They lie outside the project, in
$SOURCEBOOK_CORPUS, and no URL in them is ever opened."""

import os
from pathlib import Path

import pytest

PATTERNS = {
    "catalog_file": ["catalogs/*.yaml"],
    "hdf5_file": ["pytables/*.h5"],
    "other_hdf5_file": ["hdf5/**/*.hdf5", "hdf5/**/*.nc", "hdf5/**/*.h5ad"],
    "anndata_file": ["hdf5/**/*.h5ad"],
    "zarr_store": ["**/*.zarr", "**/*.zr", "**/*.zarr.zip"],
    "netcdf_file": ["netcdf/**/*.nc"],
    "parquet_file": ["parquet/*.parquet"],
}


def pytest_generate_tests(metafunc):
    corpus = Path(os.environ["SOURCEBOOK_CORPUS"]).resolve()
    for name, patterns in PATTERNS.items():
        if name in metafunc.fixturenames:
            paths = sorted(path for pattern in patterns for path in corpus.glob(pattern))
            if not paths:
                pytest.fail(f"nothing matches {patterns} in {corpus}")
            metafunc.parametrize(name, paths, ids=[path.name for path in paths])
