//! What a program can learn from an error without reading its message.

use std::error::Error as _;
use std::net::TcpListener;
use std::path::Path;
use std::{fs, io};

use sourcebook::{Error, ErrorKind, Result, SourceConfig};

use crate::{DEMO, demo};

fn io_cause(error: &Error) -> Option<io::ErrorKind> {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind)
}

fn demo_file(name: &str) -> Vec<u8> {
    fs::read(Path::new(DEMO).with_file_name("data").join(name)).unwrap()
}

#[test]
fn the_catalog_the_entry_and_the_file_are_values() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let at = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let entry = |name: &str, driver: &str, file: &str| {
        format!("  \"{name}\": {{driver: {driver}, args: {{path: \"{}\"}}}}\n", at(file))
    };
    // These names would mislead a parser of the message.
    let files = [
        ("a: b', entry 'c", "numpy", "cut: short.npy"),
        ("hdf5", "hdf5", "damaged.h5"),
        ("csv", "csv", "ragged.csv"),
        ("parquet", "parquet", "wrong.parquet"),
        ("tar", "tar_images", "wrong.tar"),
        ("absent", "numpy", "absent.npy"),
    ];
    fs::write(at(files[0].2), &demo_file("scans/2024-03-01.npy")[..200])?;
    let mut damaged = demo_file("weather.h5");
    let middle = damaged.len() / 2;
    damaged[middle..middle + 100].fill(0xFF);
    fs::write(at("damaged.h5"), damaged)?;
    fs::write(at("ragged.csv"), "a,b\n1,2\n1,2,3,4\n")?;
    fs::write(at("wrong.parquet"), "PAR1 and nothing else")?;
    fs::write(at("wrong.tar"), [7; 2048])?;
    let entries = files.map(|(name, driver, file)| entry(name, driver, file)).concat();
    fs::write(at("inner.yaml"), format!("sources:\n{entries}"))?;
    fs::write(at("outer.yaml"), format!("sources:\n{}", entry("lab", "catalog", "inner.yaml")))?;

    let catalog = sourcebook::open_catalog(at("outer.yaml"))?;
    for (name, _, file) in files {
        let name = format!("lab/{name}");
        let error = catalog.open(&name).and_then(|source| source.read()).unwrap_err();
        assert_eq!(error.catalog(), Some(&*at("outer.yaml")), "{error}");
        assert_eq!(error.entry(), Some(&*name), "{error}");
        assert_eq!(error.file(), Some(&*at(file)), "{error}");
    }
    let error = catalog.open("lab.unknown").unwrap_err();
    assert_eq!((error.entry(), error.file()), (Some("lab/unknown"), None));

    let error = demo().open_with("scans", [("year", 1)]).unwrap_err();
    assert_eq!((error.catalog(), error.entry(), error.file()), (Some(DEMO), Some("scans"), None));
    let error = sourcebook::open(at("absent.npy")).unwrap_err();
    assert_eq!((error.catalog(), error.entry()), (None, None));
    assert_eq!(io_cause(&error), Some(io::ErrorKind::NotFound));
    Ok(())
}

#[test]
fn a_failure_of_the_network_is_told_from_a_disks() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("loop.npy");
    std::os::unix::fs::symlink(&path, &path)?;
    let disk = sourcebook::open(&path).unwrap_err();
    assert_eq!((disk.kind(), disk.is_network()), (ErrorKind::Io, false));
    assert_eq!(io_cause(&disk), Some(fs::read(&path).unwrap_err().kind()));

    // This server hangs up on every request.
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://user:hunter2@{}/a.npy", listener.local_addr()?);
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let network = sourcebook::registry().open(&SourceConfig::path(&url)).unwrap_err();
    assert_eq!((network.kind(), network.is_network()), (ErrorKind::Io, true));
    assert!(network.file().unwrap().ends_with("/a.npy"));
    let causes = Vec::from_iter(std::iter::successors(network.source(), |it| (*it).source()));
    assert!(!causes.is_empty());
    assert!(!format!("{network:?} {:?} {causes:?}", network.file()).contains("hunter2"));
    Ok(())
}

#[test]
fn an_error_survives_a_trip_through_another_librarys_type() {
    let error = Error::from(io::Error::other(demo().open("absent").unwrap_err()));
    assert_eq!((error.kind(), error.entry()), (ErrorKind::UnknownName, Some("absent")));
    let error = Error::from(io::Error::from(io::ErrorKind::StorageFull));
    assert_eq!(io_cause(&error), Some(io::ErrorKind::StorageFull));
}

#[test]
fn a_binary_file_that_is_opened_as_a_catalog_says_what_it_is() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let noise = Vec::from_iter((0..4000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8));
    let image = demo().open("shapes")?.sample(0)?.bytes;
    let files = [
        ("a.parquet", [b"PAR1\x15", &noise[..]].concat(), "this is a Parquet file, not a YAML"),
        ("a.nc", b"CDF\x01\0\0\0\0".to_vec(), "its header is cut short"),
        ("a.yaml", demo_file("shapes/circle.tar"), "this is a tar archive"),
        ("image", image, " image, not a YAML catalog"),
        ("noise.yaml", noise, "this is a binary file"),
        ("zeros", vec![0; 40 << 20], "this is a binary file"),
    ];
    for (name, content, what) in files {
        let path = folder.path().join(name);
        fs::write(&path, content)?;
        let error = sourcebook::open_catalog(&path).unwrap_err();
        assert!(error.to_string().contains(what), "{error}");
        assert_eq!((error.kind(), error.file()), (ErrorKind::InvalidData, path.to_str()));
    }
    Ok(())
}
