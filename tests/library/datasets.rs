//! Labelled datasets, from the demo catalog's daily netCDF files.

use sourcebook::{DType, ErrorKind, Result, Slice, SourceConfig, TimeBase};

const DAYS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/data/climate/2024-*.nc");

fn decoded() -> Result<sourcebook::Catalog> {
    let config = SourceConfig::path(DAYS).arg("decode", true);
    sourcebook::open_dataset_with(&sourcebook::registry(), &config)
}

#[test]
fn a_dataset_describes_its_variables_and_opens_them() -> Result<()> {
    let catalog = decoded()?;
    let dataset = catalog.dataset().unwrap();
    assert!(dataset.coordinates().contains("time"));
    assert_eq!(dataset.to_json()["coordinates"]["time"]["dtype"], "datetime64[ns]");
    for variable in &dataset.variables {
        let source = catalog.open(&variable.name)?;
        assert_eq!(source.schema().shape(), Some(&variable.shape[..]));
        assert_eq!(source.schema().dtype(), variable.dtype.as_ref());
        assert_eq!(source.read()?, catalog.registry().open(source.config())?.read()?);
        sourcebook::conformance::check(&source)?;
    }
    assert_eq!(catalog.open("nothing").unwrap_err().kind(), ErrorKind::UnknownName);
    Ok(())
}

#[test]
fn the_coordinates_of_a_slice_are_decoded_and_sliced() -> Result<()> {
    let times = decoded()?.open("time")?.read()?.into_array()?.into_vec::<i64>()?;
    let air = sourcebook::open_dataset(DAYS)?.open("t2m")?;
    let part = air.sliced("::-2, 0".parse::<Slice>()?)?;
    let time = part.coordinate(0)?.unwrap();
    assert_eq!(time.values.dtype(), &DType::DateTime(TimeBase::Nanosecond.into()));
    assert_eq!(time.values.into_vec::<i64>()?, Vec::from_iter(times.into_iter().rev().step_by(2)));
    assert_eq!(part.coordinate(1)?.unwrap().name, "lon");
    assert_eq!(part.coordinate(2).unwrap_err().kind(), ErrorKind::OutOfRange);
    Ok(())
}

#[test]
fn a_worker_opens_only_the_file_that_it_reads() -> Result<()> {
    let catalog = decoded()?;
    let air = catalog.open("t2m")?;
    let snapshots = air.snapshots()?;
    assert_eq!(snapshots.len(), catalog.dataset().unwrap().files.len());
    for (index, snapshot) in snapshots.iter().enumerate() {
        let part = snapshot.open(catalog.registry())?;
        assert_eq!(part.files()?.len(), 1);
        assert_eq!(part.read()?, air.read_partition(index)?);
    }
    let reopened = catalog.snapshot()?.open_catalog(catalog.registry())?;
    assert_eq!(reopened.open("t2m")?.read()?, air.read()?);
    Ok(())
}
