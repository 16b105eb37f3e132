//! A worker that opens one file alone must read what the whole source does.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use sourcebook_core::{Result, Snapshot, SourceConfig};

use crate::registry;

fn assert_workers_agree(config: &SourceConfig, partitions_by_file: &[usize]) -> Result<()> {
    let registry = registry();
    let source = registry.open(config)?;
    let snapshots = source.snapshots()?;
    assert_eq!(Vec::from_iter(snapshots.iter().map(Snapshot::num_partitions)), partitions_by_file);
    let mut expected = source.partitions();
    for snapshot in snapshots {
        let sent: Snapshot = serde_json::from_value(serde_json::json!(snapshot)).unwrap();
        for block in sent.open(&registry)?.partitions() {
            assert_eq!(block?.data, expected.next().unwrap()?.data);
        }
    }
    assert!(expected.next().is_none());
    assert_eq!(registry.open(source.config())?.read()?, source.read()?);
    Ok(())
}

#[test]
fn a_csv_file_keeps_the_sources_types_order_and_fields() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("a_1.csv"), "x;y;t\n1,5;one;13/01/2020\n2;two;14/01/2020\n")?;
    fs::write(folder.path().join("b_2.csv"), "y;x;t\n3;4;01/02/2020\n")?;
    fs::write(folder.path().join("c_3.csv"), "")?;
    let config = SourceConfig::path(folder.path().join("{site}_{run:d}.csv")).driver("csv");
    assert_workers_agree(&config.arg("blocksize", 30).arg("parse_dates", "t"), &[2, 1, 1])
}

#[test]
fn a_parquet_file_keeps_its_folders_keys_and_their_types() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let batch =
        RecordBatch::try_from_iter([("v", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?;
    for (key, groups) in [("k=1", 2), ("k=x", 1)] {
        fs::create_dir(folder.path().join(key))?;
        let file = fs::File::create(folder.path().join(key).join("0.parquet"))?;
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        for _ in 0..groups {
            writer.write(&batch).and_then(|()| writer.flush()).unwrap();
        }
        writer.close().unwrap();
    }
    assert_workers_agree(&SourceConfig::path(folder.path()), &[2, 1])
}
