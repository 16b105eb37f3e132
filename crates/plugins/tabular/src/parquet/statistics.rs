//! The least and greatest values that a file records, where they can be trusted.

use std::ops::Range;

use arrow_array::{ArrayRef, make_array};
use arrow_schema::{DataType, Field};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::page_index::PageIndexProvider;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use sourcebook_core::plugin::guarded;

use super::convert::convert;
use super::fetch::{Fetched, from_parquet_error};
use super::file::{File, Place};
use super::footer::is_written_by;
use super::page_index::Pages;

/// Bounds on the values in some spans of rows. A null bound is unknown.
pub(super) struct Bounds {
    /// A span that holds only nulls is given as empty.
    pub(super) rows: Vec<Range<usize>>,
    pub(super) least: ArrayRef,
    pub(super) greatest: ArrayRef,
}

/// The statistics of one leaf of a file.
pub(super) struct Statistics<'a> {
    file: &'a File,
    pub(super) leaf: usize,
    decoded_type: &'a DataType,
    table_type: &'a DataType,
}

impl<'a> Statistics<'a> {
    /// It is `None` if the statistics may be in another order than the one that conditions use.
    pub(super) fn new(file: &'a File, place: &Place, table_type: &'a DataType) -> Option<Self> {
        let decoded_type = place.field_in(&file.decoded).data_type();
        let leaf = file.leaves_of(place).start;
        let statistics = Self { file, leaf, decoded_type, table_type };
        (!decoded_type.is_nested() && statistics.is_trusted()).then_some(statistics)
    }

    fn is_trusted(&self) -> bool {
        use DataType::{Decimal32, Decimal64, Decimal128};
        let footer = self.file.metadata.file_metadata();
        let is_by = |writer| is_written_by(&self.file.metadata, writer);
        let is_decimal =
            matches!(self.decoded_type, Decimal32(..) | Decimal64(..) | Decimal128(..));
        let is_compared_rightly = match self.physical_type() {
            Type::INT96 => false,
            // Writers have compared these as unsigned bytes, or without regard to their lengths. Arrow's
            // C++ library stopped in version 4, when it took the name `parquet-cpp-arrow`.
            Type::BYTE_ARRAY => !is_decimal,
            Type::FIXED_LEN_BYTE_ARRAY => !(is_decimal && is_by("parquet-cpp version")),
            _ => true,
        };
        let order = footer.column_orders().map(|orders| orders.get(self.leaf));
        let is_order_known = match order {
            None | Some(Some(ColumnOrder::UNDEFINED)) => self.has_legacy_order(),
            Some(order) => order.is_some_and(|order| order.sort_order() != SortOrder::UNDEFINED),
        };
        // fastparquet orders categories by their codes.
        is_compared_rightly && is_order_known && !is_by("fastparquet")
    }

    fn physical_type(&self) -> Type {
        self.file.stored_schema().columns()[self.leaf].physical_type()
    }

    /// Before files named an order, writers compared all numbers and bytes as signed.
    fn has_legacy_order(&self) -> bool {
        !matches!(self.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY)
            && !self.decoded_type.is_unsigned_integer()
    }

    /// The bounds of some row groups, each given by its position in the file and its rows in the table.
    pub(super) fn of_groups(&self, groups: &[(usize, Range<usize>)]) -> Option<Bounds> {
        let mut rows = Vec::new();
        for (group, span) in groups {
            let recorded = self.file.chunk(*group, self.leaf).statistics();
            let bounded = recorded.filter(|recorded| recorded.min_bytes_opt().is_some());
            if bounded.is_some_and(|it| it.is_min_max_deprecated() && !self.has_legacy_order()) {
                return None;
            }
            let nulls = recorded.and_then(|recorded| recorded.null_count_opt());
            let is_all_null = bounded.is_none() && nulls == Some(span.len() as u64);
            rows.push(if is_all_null { 0..0 } else { span.clone() });
        }
        self.bounds(rows, &|field| {
            let groups = || groups.iter().map(|(group, _)| self.file.metadata.row_group(*group));
            let converter = self.converter(field)?;
            Ok([converter.row_group_mins(groups())?, converter.row_group_maxes(groups())?])
        })
    }

    /// The bounds of the pages of a row group, if its page index is among the `fetched` bytes.
    pub(super) fn of_pages(
        &self,
        group: usize,
        span: &Range<usize>,
        fetched: &Fetched,
    ) -> Option<Bounds> {
        let chunk = self.file.chunk(group, self.leaf);
        let pages = Pages::of(chunk, span.len(), fetched)?;
        let index = OneIndex(pages.bounds(chunk, fetched)?);
        let in_table = |(page, rows): (usize, Range<usize>)| {
            // Some writers mark a page as null when they have no bounds for it.
            let nulls = index.0.null_counts().and_then(|counts| counts.get(page));
            let is_all_null = index.0.is_null_page(page) && nulls == Some(&(rows.len() as i64));
            if is_all_null { 0..0 } else { span.start + rows.start..span.start + rows.end }
        };
        self.bounds(pages.rows().enumerate().map(in_table).collect(), &|field| {
            let converter = self.converter(field)?;
            Ok([converter.data_page_mins(&index, &[0])?, converter.data_page_maxes(&index, &[0])?])
        })
    }

    fn converter<'f>(&'f self, field: &'f Field) -> Result<StatisticsConverter<'f>, ParquetError> {
        StatisticsConverter::from_column_index(self.leaf, field, self.file.stored_schema())
    }

    /// `read` gives the least and the greatest values as the type of a field.
    fn bounds(&self, rows: Vec<Range<usize>>, read: ReadBounds<'_>) -> Option<Bounds> {
        // The converter knows no durations.
        let is_duration = matches!(self.decoded_type, DataType::Duration(_));
        let read_as = if is_duration { DataType::Int64 } else { self.decoded_type.clone() };
        let in_table = |bound: ArrayRef| {
            let decoded = bound.to_data().into_builder().data_type(self.decoded_type.clone());
            convert(&make_array(decoded.build()?), self.table_type)
        };
        let bounds = guarded(|| {
            let [least, greatest] =
                read(&Field::new("", read_as, true)).map_err(from_parquet_error)?;
            Ok(Bounds { rows, least: in_table(least)?, greatest: in_table(greatest)? })
        });
        bounds.ok().filter(|it| [it.least.len(), it.greatest.len()] == [it.rows.len(); 2])
    }
}

type ReadBounds<'a> = &'a dyn Fn(&Field) -> Result<[ArrayRef; 2], ParquetError>;

/// The column index of one chunk, in the form that the converter takes.
#[derive(Debug)]
struct OneIndex(ColumnIndexMetaData);

impl PageIndexProvider for OneIndex {
    fn has_offset_indexes(&self) -> bool {
        false
    }

    fn has_column_indexes(&self) -> bool {
        true
    }

    fn column_index(&self, _group: usize, _leaf: usize) -> Option<&ColumnIndexMetaData> {
        Some(&self.0)
    }

    fn offset_index(&self, _group: usize, _leaf: usize) -> Option<&OffsetIndexMetaData> {
        None
    }

    fn as_any(&self) -> &dyn std::any::Any {
        self
    }
}
