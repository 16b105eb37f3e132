//! The `csv` and `parquet` drivers, each behind the feature of its name.

#![cfg(any(feature = "csv", feature = "parquet"))]

#[cfg(feature = "csv")]
mod csv;
#[cfg(feature = "parquet")]
mod parquet;

#[cfg(feature = "csv")]
pub use self::csv::CsvDriver;
#[cfg(feature = "parquet")]
pub use self::parquet::ParquetDriver;
