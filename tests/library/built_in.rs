//! The built-in drivers, on the demo's data.

use futures_util::{StreamExt, TryStreamExt};
use sourcebook::arrow_array::cast::AsArray;
use sourcebook::export::Export;
use sourcebook::{Catalog, Error, ErrorKind, Selection, conformance};

fn demo() -> Catalog {
    sourcebook::open_catalog(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml")).unwrap()
}

#[test]
fn elements_are_read_into_the_callers_memory() -> sourcebook::Result<()> {
    let scans =
        sourcebook::open(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/data/scans/*.npy"))?;
    let whole = scans.read()?.into_array()?;
    let mut out = [0xA5; 800];
    scans.read_elements(100, &mut out)?;
    assert_eq!(out, whole.as_bytes()[400..1200]);
    assert_eq!(scans.window_end(100, usize::MAX)?, 800);
    assert!(scans.read_elements(601, &mut out).is_err());
    assert!(scans.read_elements(0, &mut out[..3]).is_err());
    Ok(())
}

#[test]
fn every_driver_conforms() {
    for name in ["weather", "scans", "shapes", "climate/t2m"] {
        conformance::check(&demo().open(name).unwrap()).unwrap();
    }
    conformance::check(&demo().open_with("weather", [("chunks", 1500)]).unwrap()).unwrap();
}

#[test]
fn a_typed_view_shares_the_arrays_memory() {
    let mut array = demo().open("scans").unwrap().read().unwrap().into_array().unwrap();
    assert_eq!(array.view::<f32>().unwrap().as_ptr().cast(), array.as_bytes().as_ptr());
    array.view_mut::<f32>().unwrap()[[0, 0, 1]] = 2.5;
    assert_eq!(array.as_slice::<f32>().unwrap()[1], 2.5);
    assert_eq!(
        array.view::<f64>().unwrap_err().to_string(),
        "the array holds float32, not float64"
    );
}

#[test]
fn partitions_report_their_place() {
    let partition = demo().open("scans").unwrap().schema().partition(5).unwrap();
    assert_eq!((partition.origin, partition.shape), (vec![1, 32, 0], vec![8, 4]));
}

#[test]
fn samples_by_index_are_the_tables_rows() {
    let shapes = demo().open("shapes").unwrap();
    let rows = shapes.read().unwrap().into_table().unwrap().to_batch().unwrap();
    assert_eq!(shapes.classes().unwrap(), ["circle", "square", "triangle"]);
    assert_eq!(shapes.labels().unwrap(), Vec::from_iter((0..36).map(|index| index / 12)));
    for index in (0..36).rev() {
        let sample = shapes.sample(index).unwrap();
        assert_eq!(sample.bytes, rows["image"].as_binary::<i64>().value(index));
        assert_eq!(sample.label, index as i64 / 12);
    }
    assert_eq!(shapes.sample(36).unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(demo().open("scans").unwrap().sample(0).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_source_is_rebuilt_from_its_configuration() {
    let source = demo().open_with("scans", [("year", 2025)]).unwrap();
    let config = serde_json::from_str(&serde_json::to_string(source.config()).unwrap()).unwrap();
    assert_eq!(
        sourcebook::registry().open(&config).unwrap().read().unwrap(),
        source.read().unwrap()
    );
}

#[test]
fn a_file_that_changes_after_opening_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let scans = demo().open("scans").unwrap();
    let path = folder.path().join("a.npy");
    Export::new(&scans).to_file(&path).unwrap();
    let source = sourcebook::open(&path).unwrap();
    assert_eq!(source.read().unwrap(), scans.read().unwrap());
    Export::new(&scans).selection(Selection::all().rows(1..)).to_file(&path).unwrap();
    assert_eq!(source.read().unwrap_err().kind(), ErrorKind::Changed);
}

#[test]
fn an_export_that_is_stopped_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let scans = demo().open("scans").unwrap();
    let export =
        Export::new(&scans).on_progress(|_| Err(Error::new(ErrorKind::Interrupted, "stop")));
    assert_eq!(
        export.to_file(folder.path().join("a.csv")).unwrap_err().kind(),
        ErrorKind::Interrupted
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_async_stream_gives_the_same_blocks_and_ends_after_an_error() {
    let source = demo().open("scans").unwrap();
    let blocking: Vec<_> = source.partitions().collect::<Result<_, _>>().unwrap();
    assert_eq!(source.partitions().into_stream().try_collect::<Vec<_>>().await.unwrap(), blocking);

    source.close();
    let kinds = source.partitions().into_stream().map(|block| block.unwrap_err().kind());
    assert_eq!(kinds.collect::<Vec<_>>().await, [ErrorKind::Closed]);
}
