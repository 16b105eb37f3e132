//! Every codec and every chunk index gives the values that were written.

use std::fs;

use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::{Float64Type, Int32Type};
use sourcebook::hdf5::{Compression, File, Mode, Options};
use sourcebook::{DType, ErrorKind, Result, Source};

use super::{config, fixture, open};

const COUNT: u32 = 1200;

/// The same values as `numbers` in the script.
fn numbers() -> Vec<i32> {
    let number = |at: u32| match at / 100 % 3 {
        0 => -7,
        1 => (at % 13 * 1000) as i32,
        _ => (at.wrapping_mul(2_654_435_761) >> 20) as i32,
    };
    (0..COUNT).map(number).collect()
}

fn assert_holds_numbers(source: &Source, shape: &[usize], key: &str) -> Result<()> {
    let array = source.read()?.into_array()?;
    assert_eq!(array.shape(), shape, "{key}");
    assert_eq!(array.as_slice::<i32>()?, numbers(), "{key}");
    Ok(())
}

#[test]
fn every_codec_of_h5py_and_hdf5plugin_is_decoded() -> Result<()> {
    let catalog = sourcebook::open_catalog(fixture("codecs.h5"))?;
    assert_eq!(catalog.entries().len(), 20);
    for entry in
        catalog.entries().iter().filter(|entry| !matches!(&*entry.name, "lzo" | "blosc2_blocks"))
    {
        assert_holds_numbers(&catalog.open(&entry.name)?, &[COUNT as usize], &entry.name)?;
    }
    assert_eq!(catalog.open("lzo")?.read()?.into_array()?.as_bytes(), b"abcdefgh".repeat(5));
    Ok(())
}

#[test]
fn a_changed_byte_fails_its_checksum() -> Result<()> {
    let mut bytes = fs::read(fixture("codecs.h5"))?;
    // Only the dataset that has no other filter holds these bytes as they are.
    let plain = Vec::from_iter(numbers()[..300].iter().flat_map(|number| number.to_le_bytes()));
    let at = bytes.windows(plain.len()).position(|window| window == plain).unwrap();
    bytes[at] ^= 1;
    let changed = tempfile::Builder::new().suffix(".h5").tempfile()?;
    fs::write(&changed, bytes)?;
    let error = open(changed.path(), "fletcher32")?.read().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert!(error.to_string().contains("checksum does not match"), "{error}");
    Ok(())
}

#[test]
fn the_shuffled_tables_of_pytables_are_read_whole_and_by_column() -> Result<()> {
    let path = fixture("pytables.h5");
    let halves = Vec::from_iter((0..COUNT).map(|at| f64::from(at) / 2.0));
    let digits = Vec::from_iter((0..COUNT).map(|at| [b'0' + (at % 10) as u8]));
    for key in ["zlib", "bzip2", "blosc", "blosc2"] {
        let whole = open(&path, key)?.read()?.into_table()?.to_batch()?;
        assert_eq!(whole["number"].as_primitive::<Int32Type>().values(), &numbers()[..], "{key}");
        assert_eq!(whole["half"].as_primitive::<Float64Type>().values(), &halves[..], "{key}");
        assert_eq!(
            Vec::from_iter(whole["digit"].as_binary::<i32>().iter().flatten()),
            digits,
            "{key}"
        );

        let one = sourcebook::registry().open(&config(&path, key).arg("columns", ["half"]))?;
        assert_eq!(one.read()?.into_table()?.to_batch()?, whole.project(&[1])?, "{key}");
    }
    Ok(())
}

#[test]
fn a_blosc2_chunk_of_two_axes_is_assembled_from_its_blocks() -> Result<()> {
    assert_holds_numbers(&open(&fixture("pytables.h5"), "grid")?, &[30, 40], "grid")?;
    let key = "blosc2_blocks";
    assert_holds_numbers(&open(&fixture("codecs.h5"), key)?, &[30, 40], key)
}

#[test]
fn every_chunk_index_is_read() -> Result<()> {
    let path = fixture("chunk_indexes.h5");
    ["btree1", "single", "implicit", "fixed_array", "extensible_array", "btree2"]
        .into_iter()
        .try_for_each(|key| assert_holds_numbers(&open(&path, key)?, &[30, 40], key))
}

/// The tests above compare the decoders with the peers, so here they can check the encoders.
#[test]
fn what_each_encoder_writes_is_smaller_and_reads_back() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let write = |name: &str, compression: Option<Compression>| -> Result<u64> {
        let path = folder.path().join("written.h5");
        let file = File::open(&path, Mode::Replace)?;
        let options = Options::new().compression(compression).chunk_shape(&[COUNT as usize]);
        file.create_earray("/numbers", &[0], &DType::Int32, &options)?.append(&numbers()[..])?;
        file.close()?;
        assert_holds_numbers(&open(&path, "numbers")?, &[COUNT as usize], name)?;
        Ok(path.metadata()?.len())
    };
    let uncompressed = write("none", None)?;
    for name in ["zlib", "blosc", "blosc:lz4", "blosc:zstd", "blosc:zlib"] {
        for shuffle in [false, true] {
            let size = write(name, Some(name.parse::<Compression>()?.shuffle(shuffle)))?;
            assert!(size < uncompressed, "{name}: {size} bytes, and {uncompressed} uncompressed");
        }
    }
    Ok(())
}
