//! A chunked array plugin: a square image of bytes, in tiles that store each byte's difference from the
//! one before. It says where a tile lies and how to decode it, and the planner serves every slice.

use sourcebook::plugin::{self, Args, ArrayRequest, ChunkCache, ChunkedArray, DataSource, Driver};
use sourcebook::plugin::{Partitioning, StoredChunk, storage::Object};
use sourcebook::{DType, Data, Error, Result, Schema, Selection, SourceConfig, ndarray::s};

const TILE: [usize; 2] = [16, 16];
const TILE_BYTES: u64 = 256;

struct TilesDriver;
impl Driver for TilesDriver {
    fn name(&self) -> &str {
        "tiles"
    }
    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        let file = args.storage().open(args.location()?)?;
        let side = (file.size() / TILE_BYTES).isqrt() as usize * TILE[0];
        if (side * side) as u64 != file.size() {
            return Err(Error::invalid_data("not a square of whole tiles").in_file(&file));
        }
        let schema = Schema::array(DType::UInt8, vec![side, side], Partitioning::parts([side]))?;
        let schema = schema.with_stored_chunks(TILE.into())?;
        Ok(Box::new(Tiles { schema, file, cache: ChunkCache::default() }))
    }
}

struct Tiles {
    schema: Schema,
    file: Object,
    cache: ChunkCache,
}
impl DataSource for Tiles {
    fn schema(&self) -> &Schema {
        &self.schema
    }
    fn read_partition(&self, index: usize) -> Result<Data> {
        plugin::read_partition_by_range(self, index)
    }
    fn read_slice(&self, request: &ArrayRequest, out: &mut [u8]) -> Result<()> {
        request.read_chunked(self, out)
    }
    fn files(&self) -> Vec<Object> {
        vec![self.file.clone()]
    }
}
impl ChunkedArray for Tiles {
    fn shape(&self) -> &[usize] {
        self.schema.shape().unwrap_or_default()
    }
    fn chunk_shape(&self) -> &[usize] {
        &TILE
    }
    fn locate(&self, numbers: &[usize]) -> Result<Vec<Option<StoredChunk>>> {
        let starts = numbers.iter().map(|number| *number as u64 * TILE_BYTES);
        let tile = |start| Some(StoredChunk::new(self.file.clone(), start..start + TILE_BYTES));
        Ok(starts.map(tile).collect())
    }
    fn decode(&self, _: usize, _: &StoredChunk, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        stored.iter().for_each(|step| out.push(step.wrapping_add(*out.last().unwrap_or(&0))));
        Ok(())
    }
    fn cache(&self) -> &ChunkCache {
        &self.cache
    }
}

fn main() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, [1; 9 * TILE_BYTES as usize])?;
    let config = SourceConfig::path(&file).driver("tiles");
    let image = sourcebook::registry().with(TilesDriver).open(&config)?;
    let window = image.read_selection(&Selection::all().slice(s![1, 14..18]))?;
    println!("{:?}", window.into_array()?.into_vec::<u8>()?);
    sourcebook::conformance::check(&image)
}
