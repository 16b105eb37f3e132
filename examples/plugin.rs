//! A third-party plugin: files of raw `f32` after `offset` bytes, one partition for each file.

use sourcebook::plugin::storage::Object;
use sourcebook::plugin::{Args, DataSource, Driver, Partitioning};
use sourcebook::{Array, DType, Data, Error, Result, Schema, SourceConfig};

#[derive(serde::Deserialize)]
struct Options {
    offset: Option<u64>,
}

struct RawDriver;

impl Driver for RawDriver {
    fn name(&self) -> &str {
        "raw_f32"
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let offset = args.parse::<Options>()?.offset.unwrap_or(0);
        let files = args.open_each(|file| match file.size().checked_sub(offset) {
            Some(bytes) if bytes % 4 == 0 => Ok((file, bytes as usize / 4)),
            _ => Err(Error::invalid_data("not a whole number of values")),
        })?;
        let lengths = files.iter().map(|(_, len)| *len);
        let shape = vec![lengths.clone().sum()];
        let schema = Schema::array(DType::Float32, shape, Partitioning::parts(lengths))?;
        Ok(Box::new(RawSource { schema, files, offset }))
    }
}

struct RawSource {
    schema: Schema,
    files: Vec<(Object, usize)>,
    offset: u64,
}

impl DataSource for RawSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        let (file, len) = &self.files[index];
        let mut array = Array::zeros(DType::Float32, &[*len])?;
        file.read_at(self.offset, array.as_bytes_mut())?;
        Ok(array.into())
    }
}

fn main() -> Result<()> {
    // The demo's .npy files are such values after a header of 128 bytes.
    let files = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/data/scans/2025-*.npy");
    let config = SourceConfig::path(files).driver("raw_f32").arg("offset", 128);
    let source = sourcebook::registry().with(RawDriver).open(&config)?;
    println!("{:?}", &source.read()?.into_array()?.as_slice::<f32>()?[..4]);
    sourcebook::conformance::check(&source)
}
