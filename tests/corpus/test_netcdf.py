"""The netCDF files of other projects' tests equal what the netCDF4 package reads."""

from netcdf_oracle import assert_same_file


def test_a_file_equals_netcdf4(netcdf_file):
    assert_same_file(netcdf_file)
