//! Names the binary formats that get opened as text by mistake.

/// The offset of a signature, the signature, and what it marks.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (512, b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (1024, b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (2048, b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (0, b"\x0e\x03\x13\x01", "an HDF4 file"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"ARROW1\0", "an Arrow file"),
    (0, b"CDF\x01", "a netCDF file"),
    (0, b"CDF\x02", "a netCDF file"),
    (0, b"CDF\x05", "a netCDF file"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
    (0, b"PK\x03\x04", "a zip archive"),
    (0, b"PK\x05\x06", "an empty zip archive"),
    (0, b"\x1f\x8b", "a gzip file"),
    (4, b"1AY&SY", "a bzip2 file"),
    (0, b"\xfd7zXZ\0", "an xz file"),
    (0, b"\x28\xb5\x2f\xfd", "a zstd file"),
    (0, b"\x04\x22\x4d\x18", "an LZ4 file"),
    (0, b"\x02\x21\x4c\x18", "an LZ4 file"),
    (0, b"\x5d\0\0\x80\0", "an LZMA file"),
    (0, b"LZIP\x01", "an lzip file"),
    (0, b"\x89LZO\0", "an lzop file"),
    (0, b"\x1f\x9d", "a file of Unix compress"),
    (0, b"\xff\x06\0\0sNaPpY", "a Snappy file"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (0, b"Rar!\x1a\x07", "a RAR archive"),
    (0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an Excel workbook or another Office document"),
    (0, b"Obj\x01", "an Avro file"),
    (0, b"\x89PNG", "a PNG image"),
    (0, b"\xff\xd8\xff", "a JPEG image"),
    (0, b"II*\0", "a TIFF image"),
    (0, b"MM\0*", "a TIFF image"),
    (0, b"%PDF-", "a PDF document"),
    (0, b"\x7fELF", "a program"),
];

/// What a file is, such as "a Parquet file", if its first 4 KiB hold a known signature.
pub fn binary_format(start: &[u8]) -> Option<&'static str> {
    let is_marked = |(offset, signature, _): &&(usize, &[u8], &str)| {
        start.get(*offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    SIGNATURES.iter().find(is_marked).map(|(_, _, format)| *format)
}
