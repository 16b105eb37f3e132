description: Made-up data for each driver, written by scripts/make_demo_data.py

sources:
  weather:
    description: Hourly readings of three stations, in a zlib-compressed PyTables table
    driver: hdf5
    args:
      path: "{{ CATALOG_DIR }}/data/weather.h5"
      key: /readings
    metadata:
      temperature_unit: degC

  scans:
    description: One .npy array a day, stacked on a new first axis
    driver: numpy
    parameters:
      year:
        description: The year of the scans
        type: int
        default: 2024
        allowed: [2024, 2025]
    args:
      path: "{{ CATALOG_DIR }}/data/scans/{{ year }}-*.npy"
      chunks: 16

  shapes:
    description: Small images of shapes, one tar for each class
    driver: tar_images
    args:
      path: "{{ CATALOG_DIR }}/data/shapes"

  climate:
    description: Air temperature on a coarse grid, in one netCDF file a day
    driver: netcdf
    args:
      urlpath: "{{ CATALOG_DIR }}/data/climate/2024-*.nc"
