//! The reader and the writer agree on names that are not UTF-8.

use sourcebook::Result;
use sourcebook::hdf5::{Attribute, EArray, File, Mode};

use super::{fixture, open};

#[test]
fn the_writer_knows_latin1_names_as_the_reader_lists_them() -> Result<()> {
    for group in ["symbol_table", "header_links"] {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("names.h5");
        std::fs::write(&path, std::fs::read(fixture("latin1_names.h5"))?)?;
        let key = format!("/{group}/café");
        let listed = || sourcebook::open_catalog(&path)?.open_catalog(group)?.entry("café");
        assert_eq!(Vec::from_iter(listed()?.metadata), [("unité".to_owned(), 5.into())]);

        let file = File::open(&path, Mode::Append)?;
        let array = EArray::try_from(file.node(&key)?)?;
        assert_eq!(array.attribute_names()?, ["unité"]);
        assert_eq!(array.attribute("unité")?, Some(Attribute::from(5i64)));
        array.set_attribute("unité", 6i64)?;
        assert_eq!(array.attribute_names()?, ["unité"]);
        array.append(&[3i64])?;
        let twin = file.create_group(&key, "").unwrap_err();
        assert!(twin.to_string().ends_with("a node of that name exists"), "{twin}");
        file.close()?;

        assert_eq!(Vec::from_iter(listed()?.metadata), [("unité".to_owned(), 6.into())]);
        assert_eq!(open(&path, &key)?.read()?.into_array()?.as_slice::<i64>()?, [1, 2, 3]);
    }
    Ok(())
}
