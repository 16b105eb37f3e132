//! The conformance suite, on each way that the two drivers cut their files into partitions.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use flate2::Compression;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use sourcebook_core::{Result, SourceConfig, conformance};

use crate::registry;

/// Also checks the size, so that the suite cannot pass on a source that has lost its rows.
fn conforms(config: SourceConfig, rows: usize, partitions: usize) -> Result<()> {
    let source = registry().open(&config)?;
    assert_eq!(source.read()?.num_rows(), rows);
    assert_eq!(source.schema().num_partitions(), partitions);
    conformance::check(&source)
}

/// Rows with missing values, dates, and line ends within quotes.
fn csv(ids: Range<i64>) -> String {
    let row = |id: i64| {
        let level = if id % 7 == 0 { String::new() } else { format!("{id}.5") };
        format!("{id},{level},\"é,\n\"\"{id}\"\"\",2024-03-{:02}\n", 1 + id % 28)
    };
    format!("id,level,note,day\n{}", String::from_iter(ids.map(row)))
}

fn write_parquet(path: &Path, row_groups: &[Range<i64>]) -> Result<()> {
    let batch = |ids: &Range<i64>| {
        let levels = ids.clone().map(|id| (id % 7 != 0).then_some(id as f64 + 0.5));
        let notes = ids.clone().map(|id| (id % 5 != 0).then(|| format!("é{id}")));
        RecordBatch::try_from_iter_with_nullable([
            ("id", Arc::new(Int64Array::from_iter_values(ids.clone())) as ArrayRef, false),
            ("level", Arc::new(Float64Array::from_iter(levels)), true),
            ("note", Arc::new(StringArray::from_iter(notes)), true),
        ])
    };
    fs::create_dir_all(path.parent().unwrap())?;
    let schema = batch(&(0..0))?.schema();
    let mut writer = ArrowWriter::try_new(fs::File::create(path)?, schema, None).unwrap();
    for ids in row_groups {
        writer.write(&batch(ids)?).unwrap();
        writer.flush().unwrap();
    }
    writer.close().unwrap();
    Ok(())
}

#[test]
fn a_csv_file_conforms_whole_and_in_blocks() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.csv");
    let text = csv(0..60);
    fs::write(&path, &text)?;
    let config = SourceConfig::path(&path).arg("parse_dates", "day");
    conforms(config.clone(), 60, 1)?;
    conforms(config.arg("blocksize", 200), 60, text.len().div_ceil(200))
}

#[test]
fn csv_files_conform_with_a_pattern_compression_and_no_rows() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (run, ids) in [(1, 0..20), (2, 0..0), (3, 20..45)] {
        let file = fs::File::create(folder.path().join(format!("run{run}.csv.gz")))?;
        let mut encoder = GzEncoder::new(file, Compression::fast());
        encoder.write_all(csv(ids).as_bytes())?;
        encoder.finish()?;
    }
    conforms(SourceConfig::path(folder.path().join("run{run:d}.csv.gz")).driver("csv"), 45, 3)
}

#[test]
fn a_parquet_file_conforms_whole_and_in_row_groups() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.parquet");
    write_parquet(&path, &[0..25, 25..26, 26..60])?;
    let config = SourceConfig::path(&path);
    conforms(config.clone(), 60, 3)?;
    conforms(config.clone().arg("split_row_groups", false), 60, 1)?;
    conforms(config.arg("columns", vec!["note", "id"]), 60, 3)
}

#[test]
fn a_parquet_folder_conforms_with_hive_keys_and_a_file_of_no_rows() -> Result<()> {
    let folder = tempfile::tempdir()?;
    write_parquet(&folder.path().join("site=a/0.parquet"), &[0..10, 10..30])?;
    write_parquet(&folder.path().join("site=b/0.parquet"), &[])?;
    write_parquet(&folder.path().join("site=c/0.parquet"), &[30..35, 35..45])?;
    conforms(SourceConfig::path(folder.path()), 45, 5)
}
