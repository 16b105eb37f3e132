//! Every export format, read back and compared with values that are spelled out here.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use sourcebook::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use sourcebook::export::{Export, write_json};
use sourcebook::{Data, ErrorKind, Selection, Source, Table};
use tempfile::TempDir;

const CSV: &str = "step,loss,site\n1,0.5,quay\n2,-1.25,\"a,b\"\n3,1e-7,é\n";
const JSON_ROWS: [&str; 3] = [
    r#"{"step":1,"loss":0.5,"site":"quay"}"#,
    r#"{"step":2,"loss":-1.25,"site":"a,b"}"#,
    r#"{"step":3,"loss":1e-7,"site":"é"}"#,
];

/// A scratch folder with one source in it.
struct Fixture {
    folder: TempDir,
    source: Source,
}

impl Fixture {
    fn new(name: &str, content: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), content).unwrap();
        let source = sourcebook::open(folder.path().join(name)).unwrap();
        Self { folder, source }
    }

    fn table() -> Self {
        Self::new("source.csv", CSV.as_bytes())
    }

    /// `numpy.arange(6, dtype="<i2").reshape(3, 2)`.
    fn array() -> Self {
        let header = "{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2), }";
        let mut content = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
        content.extend(format!("{header:117}\n").bytes());
        content.extend((0..6i16).flat_map(i16::to_le_bytes));
        Self::new("source.npy", &content)
    }

    fn export(&self, extension: &str, selection: Selection) -> PathBuf {
        let path = self.folder.path().join("exported").with_extension(extension);
        Export::new(&self.source).selection(selection).to_file(&path).unwrap();
        path
    }

    fn read_back(&self, extension: &str, selection: Selection) -> Data {
        sourcebook::open(self.export(extension, selection)).unwrap().read().unwrap()
    }
}

/// The rows as JSON, which does not depend on how a format stores text.
fn rows_of(data: Data) -> serde_json::Value {
    let mut text = Vec::new();
    write_json(&Data::Table(data.into_table().unwrap()), &mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

#[test]
fn a_table_reads_back_from_every_format_that_has_a_driver() {
    let fixture = Fixture::table();
    let expected = JSON_ROWS.map(|row| row.parse::<serde_json::Value>().unwrap());
    for extension in ["npy", "h5", "parquet", "csv"] {
        let whole = fixture.read_back(extension, Selection::all());
        assert_eq!(rows_of(whole), serde_json::json!(expected), "{extension}");

        let part = fixture.read_back(extension, Selection::all().rows(1..2).columns(["loss"]));
        assert_eq!(rows_of(part), serde_json::json!([{"loss": -1.25}]), "{extension}");
    }
}

#[test]
fn a_table_reads_back_from_arrow() {
    let fixture = Fixture::table();
    let file = File::open(fixture.export("arrow", Selection::all())).unwrap();
    let reader = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
    let batches: Vec<RecordBatch> = reader.map(Result::unwrap).collect();
    let expected: [ArrayRef; 3] = [
        Arc::new(Int64Array::from(vec![1, 2, 3])),
        Arc::new(Float64Array::from(vec![0.5, -1.25, 1e-7])),
        Arc::new(StringArray::from(vec!["quay", "a,b", "é"])),
    ];
    assert_eq!(batches.len(), 1);
    assert_eq!(batches[0].columns(), expected);
}

#[test]
fn text_formats_are_written_exactly() {
    let text = |fixture: &Fixture, extension| {
        fs::read_to_string(fixture.export(extension, Selection::all())).unwrap()
    };
    let table = Fixture::table();
    assert_eq!(text(&table, "csv"), CSV);
    assert_eq!(text(&table, "jsonl"), JSON_ROWS.join("\n") + "\n");
    let array = Fixture::array();
    assert_eq!(text(&array, "csv"), "0,1\n0,1\n2,3\n4,5\n");
    assert_eq!(text(&array, "jsonl"), "[0,1]\n[2,3]\n[4,5]\n");
}

#[test]
fn an_array_keeps_its_type_and_shape() {
    let fixture = Fixture::array();
    for extension in ["npy", "h5"] {
        let array = fixture.read_back(extension, Selection::all().rows(1..)).into_array().unwrap();
        assert_eq!(array.shape(), [2, 2], "{extension}");
        assert_eq!(array.as_slice::<i16>().unwrap(), [2, 3, 4, 5], "{extension}");
    }
}

#[test]
fn an_array_becomes_a_column_of_lists() {
    let fixture = Fixture::array();
    let expected = serde_json::json!([{"value": [0, 1]}, {"value": [2, 3]}, {"value": [4, 5]}]);
    assert_eq!(rows_of(fixture.read_back("parquet", Selection::all())), expected);

    let file = File::open(fixture.export("arrow", Selection::all())).unwrap();
    let reader = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
    let table = Table::new(reader.schema(), reader.map(Result::unwrap).collect()).unwrap();
    assert_eq!(rows_of(table.into()), expected);
}

#[test]
fn an_export_never_replaces_its_source() {
    let fixture = Fixture::table();
    let path = fixture.folder.path().join("source.csv");
    let error = Export::new(&fixture.source).to_file(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_eq!(fs::read_to_string(path).unwrap(), CSV);
}
