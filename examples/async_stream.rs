//! Partitions as an async `Stream` on tokio. This needs the `tokio` feature.

use futures_util::TryStreamExt;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Opening reads headers, so it belongs on a blocking thread too.
    let source = tokio::task::spawn_blocking(|| {
        sourcebook::open_catalog(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml"))?
            .open("scans")
    });

    let mut partitions = source.await??.partitions().into_stream();
    while let Some(block) = partitions.try_next().await? {
        let array = block.data.into_array()?;
        println!(
            "at {:?}: shape {:?}, sum {:.0}",
            block.origin,
            array.shape(),
            array.view::<f32>()?.sum()
        );
    }
    Ok(())
}
