//! The CSV and Parquet drivers through the public interface. They are one binary, so that it links once.

#![cfg(all(feature = "csv", feature = "parquet"))]

mod conformance;
mod snapshots;

use sourcebook_core::Registry;
use sourcebook_tabular::{CsvDriver, ParquetDriver};

fn registry() -> Registry {
    Registry::new().with(CsvDriver::default()).with(ParquetDriver::default())
}
