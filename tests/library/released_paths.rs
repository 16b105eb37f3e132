//! Every path that commit 94d1d67 exported from any crate. This file must keep compiling, so never
//! remove a name from it: hide the item with `#[doc(hidden)]` instead.
//!
//! Each `use` has a scope of its own, since many modules export the same names.

#![allow(unused_imports, deprecated, reason = "importing each path is the test")]

const _: () = {
    use sourcebook::{
        Array, Block, BlockStream, Blocks, Cache, CacheEntry, Catalog, Container, DType, Data,
        Element, Entry, Error, ErrorKind, Field, Interrupt, Mapping, Parameter, Partition,
        Progress, Record, Registry, Result, Sample, Schema, Selection, Snapshot, Source,
        SourceConfig, Table, TimeBase, TimeUnit, arrow_array, arrow_schema, catalogs, conformance,
        device, drivers, export, half, hdf5, ndarray, num_complex, object_store, on_notice, open,
        open_catalog, plot, plugin, registry, serde_json, series, set_threads, threads, vision,
        with_threads,
    };
};
const _: () = {
    use sourcebook::catalogs::{CatalogBuilder, Check, Lock, Outcome};
};
const _: () = {
    use sourcebook::conformance::check;
};
const _: () = {
    use sourcebook::device::{
        Buffer, Device, DeviceArray, Kind, Memory, Part, Parts, Pool, Uploader, Usage,
        arrays_to_device, columns_to_device, default_device, devices, hint, opencl3, to_device,
    };
};
const _: () = {
    use sourcebook::drivers::{
        AliasDriver, CsvDriver, Hdf5Driver, NumpyDriver, ParquetDriver, TarImagesDriver,
        YamlCatalogDriver, YamlFilesDriver,
    };
};
const _: () = {
    use sourcebook::export::{
        Export, Grid, Progress, Report, to_records, write_json, write_json_lines,
    };
};
const _: () = {
    use sourcebook::hdf5::{
        Attribute, CArray, Compression, EArray, File, Mode, Node, NodeKind, Options, Row, Table,
        Text, VLArray, Values, check_name, row,
    };
};
const _: () = {
    use sourcebook::plot::{Curve, Figure, Plot};
};
const _: () = {
    use sourcebook::plugin::{
        Args, CatalogProvider, ColumnBuffers, DataSource, Driver, ENUM_VALUES_KEY, Interval,
        NUMPY_TYPE_KEY, NewFile, Partitioning, Piece, Predicate, Probe, Region, Samples, Scan,
        Shape, StoredType, c_strides, column_positions, copy_strided, decode_utf32,
        escape_controls, field_names, guarded, nearest_name, parallel, parse_arguments,
        read_partition_by_range, records, replace_controls, storage, unpadded,
    };
};
const _: () = {
    use sourcebook::plugin::parallel::{map, set_threads, threads, waiting_if, with_threads};
};
const _: () = {
    use sourcebook::plugin::records::{Cell, has_fixed_width, store, time_unit, to_records, widen};
};
const _: () = {
    use sourcebook::plugin::storage::{
        Access, Activity, Burst, ByteSize, Cache, CacheEntry, CacheKey, Error, Interrupt, Kind,
        Location, Object, ObjectReader, PerProcess, Progress, Result, Storage, Stores, ZipArchive,
        growing, max_requests, notice, object_store, on_notice, redact, redact_arguments,
    };
};
const _: () = {
    use sourcebook::plugin::storage::growing::{MARK_AT, Mark, try_lock, unlock};
};
const _: () = {
    use sourcebook::series::{
        Accumulator, DummySeries, ErrorSeries, Layout, ParamsStatistics, Recorder, Series,
        SeriesArray, Statistics, StatisticsSeries, Value, Width, Writes,
    };
};
const _: () = {
    use sourcebook::vision::{Batch, Batches, Interpolation, Loader, Transform};
};
const _: () = {
    use sourcebook_catalog::{
        AliasDriver, CatalogBuilder, Check, Lock, Outcome, YamlCatalogDriver, YamlFilesDriver,
    };
};
const _: () = {
    use sourcebook_catalog::Lock::{Ignore, Verify, Write};
};
const _: () = {
    use sourcebook_cli::{registry, run};
};
const _: () = {
    use sourcebook_core::{
        Array, Block, BlockStream, Blocks, Cache, CacheEntry, Catalog, Container, DType, Data,
        Element, Entry, Error, ErrorKind, Field, Interrupt, Mapping, Parameter, Partition,
        Progress, Record, Registry, Result, Sample, Schema, Selection, Snapshot, Source,
        SourceConfig, Table, TimeBase, TimeUnit, arrow_array, arrow_schema, conformance, half,
        ndarray, num_complex, object_store, on_notice, plugin, serde_json, set_threads, threads,
        with_threads,
    };
};
const _: () = {
    use sourcebook_core::Container::{Array, Table};
};
const _: () = {
    use sourcebook_core::DType::{
        Bool, Bytes, Complex64, Complex128, Complex256, DateTime, Float16, Float32, Float64,
        Float128, Int8, Int16, Int32, Int64, Record, TimeDelta, UInt8, UInt16, UInt32, UInt64,
        Unicode, Void,
    };
};
const _: () = {
    use sourcebook_core::Data::{Array, Table};
};
const _: () = {
    use sourcebook_core::ErrorKind::{
        AlreadyExists, Changed, Closed, Internal, Interrupted, InvalidArgument, InvalidData, Io,
        NotFound, OutOfMemory, OutOfRange, PermissionDenied, TooLarge, UnknownName, Unsupported,
    };
};
const _: () = {
    use sourcebook_core::TimeBase::{
        Attosecond, Day, Femtosecond, Generic, Hour, Microsecond, Millisecond, Minute, Month,
        Nanosecond, Picosecond, Second, Week, Year,
    };
};
const _: () = {
    use sourcebook_core::conformance::check;
};
const _: () = {
    use sourcebook_core::plugin::{
        Args, CatalogProvider, ColumnBuffers, DataSource, Driver, ENUM_VALUES_KEY, Interval,
        NUMPY_TYPE_KEY, NewFile, Partitioning, Piece, Predicate, Probe, Region, Samples, Scan,
        Shape, StoredType, c_strides, column_positions, copy_strided, decode_utf32,
        escape_controls, field_names, guarded, nearest_name, parallel, parse_arguments,
        read_partition_by_range, records, replace_controls, storage, unpadded,
    };
};
const _: () = {
    use sourcebook_core::plugin::parallel::{map, set_threads, threads, waiting_if, with_threads};
};
const _: () = {
    use sourcebook_core::plugin::records::{
        Cell, has_fixed_width, store, time_unit, to_records, widen,
    };
};
const _: () = {
    use sourcebook_core::plugin::records::Cell::{Bool, Bytes, Other, Text};
};
const _: () = {
    use sourcebook_core::plugin::storage::{
        Access, Activity, Burst, ByteSize, Cache, CacheEntry, CacheKey, Error, Interrupt, Kind,
        Location, Object, ObjectReader, PerProcess, Progress, Result, Storage, Stores, ZipArchive,
        growing, max_requests, notice, object_store, on_notice, redact, redact_arguments,
    };
};
const _: () = {
    use sourcebook_core::plugin::storage::Error::{
        Absent, Changed, Damaged, Denied, Interrupted, InvalidLocation, InvalidOption, Io, Network,
        NoMatch, NotFound, Truncated, Unsupported,
    };
};
const _: () = {
    use sourcebook_core::plugin::storage::Kind::{File, Folder};
};
const _: () = {
    use sourcebook_core::plugin::storage::growing::{MARK_AT, Mark, try_lock, unlock};
};
const _: () = {
    use sourcebook_device::{
        Buffer, Device, DeviceArray, Kind, Memory, Part, Parts, Pool, Uploader, Usage,
        arrays_to_device, columns_to_device, default_device, devices, hint, opencl3, to_device,
    };
};
const _: () = {
    use sourcebook_device::Kind::{Accelerator, Cpu, Gpu, Other};
};
const _: () = {
    use sourcebook_export::{
        Export, Grid, Progress, Report, to_records, write_json, write_json_lines,
    };
};
const _: () = {
    use sourcebook_hdf5::{Hdf5Driver, row, write};
};
const _: () = {
    use sourcebook_hdf5::write::{
        Attribute, CArray, Compression, EArray, File, Mode, Node, NodeKind, Options, Row, Table,
        Text, VLArray, Values, check_name, row,
    };
};
const _: () = {
    use sourcebook_hdf5::write::Attribute::{Array, Text};
};
const _: () = {
    use sourcebook_hdf5::write::Mode::{Append, CreateNew, Replace};
};
const _: () = {
    use sourcebook_hdf5::write::NodeKind::{Array, CArray, EArray, Group, Table, VLArray};
};
const _: () = {
    use sourcebook_hdf5::write::row::{RecordType, Row, Text, column, record};
};
const _: () = {
    use sourcebook_npy::{NumpyDriver, encode_header};
};
const _: () = {
    use sourcebook_plot::{Curve, Figure, Plot};
};
const _: () = {
    use sourcebook_series::{
        Accumulator, DummySeries, ErrorSeries, Layout, ParamsStatistics, Recorder, Series,
        SeriesArray, Statistics, StatisticsSeries, Value, Width, Writes,
    };
};
const _: () = {
    use sourcebook_series::Value::{Doubles, List, Number, Singles};
};
const _: () = {
    use sourcebook_series::Width::{Bits32, Bits64};
};
const _: () = {
    use sourcebook_storage::{
        Access, Activity, Burst, ByteSize, Cache, CacheEntry, CacheKey, Error, Interrupt, Kind,
        Location, Object, ObjectReader, PerProcess, Progress, Result, Storage, Stores, ZipArchive,
        growing, max_requests, notice, object_store, on_notice, redact, redact_arguments,
    };
};
const _: () = {
    use sourcebook_storage::Error::{
        Absent, Changed, Damaged, Denied, Interrupted, InvalidLocation, InvalidOption, Io, Network,
        NoMatch, NotFound, Truncated, Unsupported,
    };
};
const _: () = {
    use sourcebook_storage::Kind::{File, Folder};
};
const _: () = {
    use sourcebook_storage::growing::{MARK_AT, Mark, try_lock, unlock};
};
const _: () = {
    use sourcebook_tabular::{CsvDriver, ParquetDriver};
};
const _: () = {
    use sourcebook_tar::TarImagesDriver;
};
const _: () = {
    use sourcebook_vision::{Batch, Batches, Interpolation, Loader, Transform};
};
const _: () = {
    use sourcebook_vision::Interpolation::{Bicubic, Bilinear};
};
