"""Other people's netCDF files and Zarr stores, beside xarray's own engines."""

import os
from pathlib import Path

import pytest
import xarray as xr

from labelled_peers import assert_matches

CORPUS = Path(os.environ["SOURCEBOOK_CORPUS"]).resolve()
PATHS = sorted([*CORPUS.glob("netcdf/*/*.nc"), *CORPUS.glob("netcdf/*/*.zarr")])


def test_the_corpus_is_there():
    assert len(PATHS) >= 13


@pytest.mark.parametrize("path", PATHS, ids=[path.name for path in PATHS])
@pytest.mark.parametrize("options", [{}, {"mask_and_scale": False, "decode_times": False}])
@pytest.mark.filterwarnings("error::sourcebook.StorageWarning")
def test_every_group_is_identical(path, options):
    if path.name == "CRM032_test1.nc":
        # Its time was never written, and xarray cannot decode the fill value.
        options = {**options, "decode_times": False}
    engine = "zarr" if path.is_dir() else "netcdf4"
    expected = xr.open_groups(path, engine=engine, **options)
    found = xr.open_groups(path, engine="sourcebook", **options)
    assert found.keys() == expected.keys()
    for name, group in expected.items():
        assert_matches(found[name], group)
