//! A store that the embedder hands in.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sourcebook::object_store::memory::InMemory;
use sourcebook::object_store::{ObjectStoreExt, path::Path};
use sourcebook::{Data, ErrorKind, Selection, SourceConfig, conformance};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs");
const SOURCES: [&str; 4] = ["weather", "scans", "shapes", "climate/t2m"];

/// Within a runtime, and on its only thread, where tokio's own `block_on` would panic.
#[tokio::test]
async fn the_demo_reads_from_memory_within_a_runtime() {
    let store = Arc::new(InMemory::new());
    let local = sourcebook::open_catalog(format!("{DEMO}/demo.yaml")).unwrap();
    let mut files = vec![format!("{DEMO}/demo.yaml")];
    for name in SOURCES {
        let own = local.open(name).unwrap().files().unwrap();
        files.extend(own.iter().map(|file| file.location().to_string()));
    }
    for file in files {
        let key = Path::parse(file.strip_prefix(DEMO).unwrap().replace("//", "/")).unwrap();
        store.put(&key, std::fs::read(file).unwrap().into()).await.unwrap();
    }

    let registry = sourcebook::registry().with_store("memory://demo", store).unwrap();
    let remote = registry.open_catalog(&SourceConfig::path("memory://demo/demo.yaml")).unwrap();
    for name in SOURCES {
        let source = remote.open(name).unwrap();
        assert_eq!(source.read().unwrap(), local.open(name).unwrap().read().unwrap());
        source.snapshots().unwrap()[0].open(&registry).unwrap();
        let stream = source.stream(&Selection::all()).unwrap().into_stream();
        let blocks: Vec<Data> = stream.map_ok(|block| block.data).try_collect().await.unwrap();
        assert_eq!(
            blocks.iter().map(Data::num_rows).sum::<usize>(),
            source.read().unwrap().num_rows()
        );
        conformance::check(&source).unwrap();
    }
    let missing = registry.open(&SourceConfig::path("memory://demo/a.npy")).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
}

#[test]
fn debug_output_holds_no_secret() {
    let options = sourcebook::serde_json::json!({"secret": "hidden"});
    let config =
        SourceConfig::path("https://host/a.npy?sig=hidden").arg("storage_options", options);
    let shown = format!("{config:?} {:?}", sourcebook::registry().args(&config).unwrap());
    assert!(shown.contains("a.npy") && !shown.contains("hidden"), "{shown}");
}
