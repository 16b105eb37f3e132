//! The HDF5 writer and the series, read back through the `hdf5` driver.

use std::path::Path;
use std::sync::Arc;

use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::{Float32Type, Int64Type};
use sourcebook::arrow_array::{
    ArrayRef, Float32Array, Int32Array, Int64Array, RecordBatch, StringArray,
};
use sourcebook::hdf5::{
    Attribute, Compression, File, Mode, Options, Row, Table, Text, Values, row,
};
use sourcebook::series::{
    Accumulator, DummySeries, ErrorSeries, Layout, ParamsStatistics, Recorder, SeriesArray,
    Statistics, Value,
};
use sourcebook::{DType, ErrorKind, Result, Source, SourceConfig, conformance};

struct Step {
    epoch: i64,
    phase: Text<5>,
    loss: f32,
}

row!(Step { epoch, phase, loss });

fn open(path: &Path, key: &str) -> Result<Source> {
    sourcebook::registry().open(&SourceConfig::path(path).arg("key", key))
}

fn batch(path: &Path, key: &str) -> Result<RecordBatch> {
    open(path, key)?.read()?.into_table()?.to_batch()
}

#[test]
fn structs_and_batches_go_into_one_table() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.h5");
    let file = File::open(&path, Mode::CreateNew)?;
    let options = Options::new().compression(Compression::zlib()).chunk_shape(&[2]);
    let table = file.create_table("/train", &Step::dtype()?, &options)?;
    table.append_rows(&[Step { epoch: 0, phase: Text::new("train")?, loss: 0.5 }])?;
    table.set_attribute("rate", 0.1)?;
    file.close()?;

    let table = Table::try_from(File::open(&path, Mode::Append)?.node("train")?)?;
    let columns = |epoch: ArrayRef, phase| {
        let loss: ArrayRef = Arc::new(Float32Array::from(vec![Some(0.25), None]));
        let phase: ArrayRef = Arc::new(StringArray::from(vec![phase, "é"]));
        RecordBatch::try_from_iter([("loss", loss), ("epoch", epoch), ("phase", phase)])
    };
    let epochs = Arc::new(Int64Array::from(vec![1, 2]));
    table.append_batch(&columns(epochs.clone(), "test")?)?;
    assert!(table.append_batch(&columns(epochs, "too long")?).is_err());
    let narrow = table.append_batch(&columns(Arc::new(Int32Array::from(vec![1, 2])), "")?);
    assert!(
        narrow.unwrap_err().to_string().ends_with("column 'epoch': expected int64, found int32")
    );
    assert_eq!(table.attribute("rate")?, Some(Attribute::from(0.1)));

    let found = batch(&path, "/train")?;
    assert_eq!(found["epoch"].as_primitive::<Int64Type>().values(), &[0, 1, 2]);
    assert_eq!(found["phase"].as_binary::<i32>().value(2), "é".as_bytes());
    assert!(found["loss"].as_primitive::<Float32Type>().value(2).is_nan());
    conformance::check(&open(&path, "/train")?)
}

#[test]
fn arrays_are_written_whole_by_boxes_and_by_rows() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("arrays.h5");
    let file = File::open(&path, Mode::Replace)?;
    file.create_array("/whole", &[0, 1, 0, 2], "")?;
    let boxes = file.create_carray("/boxes", &[2, 2], &DType::Int32, &Options::new())?;
    boxes.write(&[0, 1], Values::shaped(&[2, 1], &[1, 2])?)?;
    assert_eq!(
        boxes.write(&[1, 1], Values::shaped(&[2, 1], &[9, 9])?).unwrap_err().kind(),
        ErrorKind::OutOfRange
    );
    let rows = file.create_earray("/rows", &[0, 2], &DType::Int32, &Options::new())?;
    [[0, 1], [0, 2]].iter().try_for_each(|row| rows.append(row))?;
    assert_eq!(rows.append(&[0.0, 1.0]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    for key in ["/whole", "/boxes", "/rows"] {
        assert_eq!(open(&path, key)?.read()?.into_array()?.as_slice::<i32>()?, [0, 1, 0, 2]);
    }
    Ok(())
}

#[test]
fn series_compose_and_a_wrong_value_reaches_none() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.h5");
    let file = File::open(&path, Mode::Append)?;
    let layout = Layout::new();
    let counted = Statistics::new().std(|value| Ok(value.to_array()?.len() as f64));
    let all = SeriesArray::default()
        .with(Accumulator::new(ErrorSeries::new(&file, "train", "error", &layout)?, 2)?)
        .with(ParamsStatistics::new(&file, "params", ["weights"], counted, &layout)?)
        .with(DummySeries::default());
    let step = |epoch, weights: &[f32]| {
        all.append(
            &[epoch],
            vec![Value::from(epoch as f64), vec![weights].into(), 0.0.into()].into(),
        )
    };
    step(0, &[1.0, 2.0, 6.0])?;
    assert!(step(9, &[]).is_err());
    step(1, &[4.0])?;
    assert_eq!(all.last_index()?, Some(vec![1]));
    let floats = |key, column| {
        Ok::<_, sourcebook::Error>(
            batch(&path, key)?[column].as_primitive::<Float32Type>().values().to_vec(),
        )
    };
    assert_eq!(floats("/train", "error")?, [0.5]);
    assert_eq!(floats("/params/weights", "mean")?, [3.0, 4.0]);
    assert_eq!(floats("/params/weights", "std")?, [3.0, 1.0]);
    Ok(())
}
