//! Sourcebook as a library: an array, a table and an image archive from one catalog.

use sourcebook::Selection;
use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::Float32Type;

fn main() -> sourcebook::Result<()> {
    let catalog =
        sourcebook::open_catalog(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml"))?;

    let scans = catalog.open_with("scans", [("year", 2025)])?.read()?.into_array()?;
    let view = scans.view::<f32>()?;
    println!("scans: shape {:?}, mean {:.2}", view.shape(), view.mean().unwrap_or(f32::NAN));

    let mut warmest = f32::MIN;
    for block in catalog.open("weather")?.stream(&Selection::all().columns(["temperature"]))? {
        for batch in block?.data.into_table()?.batches() {
            let temperatures = batch.column(0).as_primitive::<Float32Type>();
            warmest = temperatures.values().iter().copied().fold(warmest, f32::max);
        }
    }
    println!("weather: warmest {warmest:.1}");

    let shapes = catalog.open("shapes")?;
    let sample = shapes.sample(12)?;
    println!(
        "shapes: sample 12 is a {} of {} bytes",
        shapes.classes()?[sample.label as usize],
        sample.bytes.len()
    );
    Ok(())
}
