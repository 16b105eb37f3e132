//! What a source offers beside its reads: its length, its samples, Arrow's reader and serde.

use serde::{Deserialize, Serialize};
use sourcebook::arrow_array::{RecordBatch, RecordBatchReader};
use sourcebook::{Entry, Error, ErrorKind, Mapping, Result, Selection, SourceConfig, Table};

use crate::demo;

#[test]
fn the_length_is_known_unless_only_reading_tells() -> Result<()> {
    assert_eq!(demo().open("scans")?.len(), Some(3));
    assert_eq!(demo().open("weather")?.len(), Some(6480));
    assert_eq!(demo().open("weather")?.is_empty(), Some(false));
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("a.csv"), "x\n1\n")?;
    assert_eq!(sourcebook::open(folder.path().join("a.csv"))?.len(), None);
    Ok(())
}

#[test]
fn the_samples_come_in_the_order_of_their_rows() -> Result<()> {
    let shapes = demo().open("shapes")?;
    let count = shapes.len().unwrap();
    let expected = (0..count).map(|row| shapes.sample(row)).collect::<Result<Vec<_>>>()?;
    assert_eq!(shapes.iter_samples()?.len(), count);
    assert_eq!(shapes.iter_samples()?.collect::<Result<Vec<_>>>()?, expected);
    let stepped = shapes.iter_samples()?.skip(2).step_by(5).collect::<Result<Vec<_>>>()?;
    assert_eq!(stepped, Vec::from_iter(expected.into_iter().skip(2).step_by(5)));

    let unread = shapes.iter_samples()?;
    shapes.close();
    let kinds = Vec::from_iter(unread.map(|sample| sample.unwrap_err().kind()));
    assert_eq!(kinds, vec![ErrorKind::Closed; count]);
    assert_eq!(demo().open("scans")?.iter_samples().unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn any_source_is_a_record_batch_reader() -> Result<()> {
    for name in ["scans", "weather", "shapes"] {
        let source = demo().open(name)?;
        for selection in
            [Selection::all(), Selection::all().take([2, 0]), Selection::all().rows(..0)]
        {
            let reader: Box<dyn RecordBatchReader + Send> =
                Box::new(source.record_batches(&selection)?);
            let table =
                Table::new(reader.schema(), reader.collect::<Result<Vec<RecordBatch>, _>>()?)?;
            assert_eq!(table, source.read_selection(&selection)?.into_table()?);
        }
        let mut reader = source.record_batches(&Selection::all())?;
        source.close();
        let error = Error::from(reader.next().unwrap().unwrap_err());
        assert_eq!((error.kind(), error.entry()), (ErrorKind::Closed, Some(name)));
        assert!(reader.next().is_none());
    }
    Ok(())
}

#[test]
fn an_application_keeps_sources_and_entries_in_its_own_yaml() -> Result<()> {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Settings {
        input: SourceConfig,
        #[serde(default)]
        entries: Vec<Entry>,
    }
    let text = concat!(
        "input:\n  driver: numpy\n  metadata:\n  args:\n    chunks: 10\n    path: ",
        env!("CARGO_MANIFEST_DIR"),
        "/catalogs/data/scans/2025-*.npy\n"
    );
    let settings: Settings = yaml_serde::from_str(text).unwrap();
    assert_eq!(sourcebook::registry().open(&settings.input)?.schema().num_partitions(), 8);

    let input = demo().configure("weather", &Mapping::new())?.trusted();
    let settings = Settings { input, entries: demo().entries().to_vec() };
    let saved: Settings = yaml_serde::from_str(&yaml_serde::to_string(&settings).unwrap()).unwrap();
    assert_eq!(saved, settings);
    let error = sourcebook::registry().open(&saved.input)?.read_partition(99).unwrap_err();
    assert_eq!(error.entry(), Some("weather"));
    Ok(())
}
