//! Sourcebook as a library: an array, a table and an image archive from one catalog.

use sourcebook::Selection;
use sourcebook::ndarray::Array3;

#[derive(serde::Deserialize)]
struct Reading {
    temperature: f32,
}

fn main() -> sourcebook::Result<()> {
    let catalog =
        sourcebook::open_catalog(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml"))?;

    let scans = catalog.open_with("scans", [("year", 2025)])?;
    let scans: Array3<f32> = scans.read()?.into_array()?.into_ndarray()?;
    println!("scans: shape {:?}, mean {:.2}", scans.shape(), scans.mean().unwrap_or(f32::NAN));

    let mut warmest = f32::MIN;
    for reading in catalog.open("weather")?.rows::<Reading>(&Selection::all())? {
        warmest = warmest.max(reading?.temperature);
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
