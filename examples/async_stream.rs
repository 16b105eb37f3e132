//! Partitions as an async `Stream` on tokio. This needs the `tokio` feature.

use futures_util::TryStreamExt;
use sourcebook::ndarray::Array2;

#[tokio::main(flavor = "current_thread")]
async fn main() -> sourcebook::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml");
    let scans = sourcebook::open_catalog_async(path).await?.open_async("scans").await?;

    let mut partitions = scans.partitions().into_stream();
    while let Some(block) = partitions.try_next().await? {
        let rows: Array2<f32> = block.data.into_array()?.into_ndarray()?;
        println!("at {:?}: shape {:?}, sum {:.0}", block.origin, rows.shape(), rows.sum());
    }
    Ok(())
}
