//! Batches of a table's columns, of which some hold images or masks.

use sourcebook_core::arrow_array::Array as _;
use sourcebook_core::arrow_array::cast::AsArray;
use sourcebook_core::arrow_schema::{DataType, Field, Fields};
use sourcebook_core::plugin::records::Cell;
use sourcebook_core::{Error, Result, Source, Table};
use sourcebook_loader::internal::{Collate, Reader, Screening, Turn, to_column};
use sourcebook_loader::{Column, Loader, Values};

use crate::pictures::{Painter, Pictures};

const IMAGE_EXTENSIONS: [&str; 12] =
    ["bmp", "gif", "jpeg", "jpg", "pbm", "pgm", "png", "pnm", "ppm", "tif", "tiff", "webp"];
/// Hugging Face stores an image as a struct, whose field of this name holds the file.
const BYTES_FIELD: &str = "bytes";

pub(crate) struct ImageColumns {
    reader: Reader,
    /// Positions among the chosen columns. The first image is the one that masks belong to.
    images: Vec<usize>,
    masks: Vec<usize>,
    painter: Painter,
}

impl ImageColumns {
    pub(crate) fn new(
        source: &Source,
        loader: &Loader,
        images: Option<&[String]>,
        masks: &[String],
        painter: Painter,
    ) -> Result<Self> {
        let reader = Reader::new(loader, source)?;
        let Some(fields) = reader.schema().columns().map(|columns| columns.fields()) else {
            return Err(Error::invalid_argument("images and masks need a table, not an array"));
        };
        let main = source.has_samples().then(|| source.image_column()).transpose()?;
        let is_main = |at: &usize| Some(fields[*at].name()) == main.as_ref();
        let is_image =
            |at: &usize| main.is_some() && (is_main(at) || looks_like_image(&fields[*at]));
        let masks = positions(fields, masks, "masks")?;
        let mut images = match images {
            Some(names) => positions(fields, names, "images")?,
            None => (0..fields.len()).filter(is_image).collect(),
        };
        images.retain(|at| !masks.contains(at));
        images.sort_by_key(|at| !is_main(at));
        Ok(Self { reader, images, masks, painter })
    }
}

impl Collate for ImageColumns {
    type Stored = Table;
    type Values = Values;

    const IS_RANDOM: bool = true;

    fn read(&self, rows: &[usize]) -> Result<Table> {
        self.reader.read_table(rows)
    }

    fn collate(&self, table: Table, screening: &mut Screening<'_>, turn: Turn) -> Result<Values> {
        let fields = table.schema().fields();
        let mut others = Vec::new();
        for at in
            (0..fields.len()).filter(|at| !self.images.contains(at) && !self.masks.contains(at))
        {
            others.push((at, to_column(&table, at, screening)?));
        }
        let images = Vec::from_iter(self.images.iter().map(|at| pictures(&table, *at)));
        let masks = Vec::from_iter(self.masks.iter().map(|at| pictures(&table, *at)));
        let arrays = self.painter.paint(&images, &masks, screening, turn)?;

        let places = self.images.iter().chain(&self.masks).copied();
        let mut columns = Vec::from_iter(places.zip(arrays.into_iter().map(Column::Array)));
        let kept = screening.kept();
        for (at, column) in others {
            columns.push((at, column.keep(&kept)?));
        }
        columns.sort_by_key(|(at, _)| *at);
        let named = columns.into_iter().map(|(at, column)| (fields[at].name().clone(), column));
        Ok(Values::Columns(named.collect()))
    }
}

/// The positions of the columns that the setting `argument` names.
fn positions(fields: &Fields, names: &[String], argument: &str) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in names {
        let refuse = |cause: &str| {
            Err(Error::invalid_argument(format!("{argument} names '{name}', which {cause}")))
        };
        match fields.find(name) {
            None => return refuse("is not among the batch's columns"),
            Some((_, field)) if !holds_files(field) => return refuse("does not hold bytes"),
            Some((at, _)) if positions.contains(&at) => return refuse("it has named before"),
            Some((at, _)) => positions.push(at),
        }
    }
    Ok(positions)
}

fn holds_files(field: &Field) -> bool {
    match field.data_type() {
        DataType::Struct(parts) => parts.find(BYTES_FIELD).is_some_and(|(_, it)| is_binary(it)),
        _ => is_binary(field),
    }
}

fn is_binary(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

fn looks_like_image(field: &Field) -> bool {
    let extension = field.name().rsplit('.').next().unwrap_or_default();
    holds_files(field) && (!is_binary(field) || IMAGE_EXTENSIONS.contains(&extension))
}

fn pictures(table: &Table, at: usize) -> Pictures<'_> {
    let mut encoded = Vec::with_capacity(table.num_rows());
    for column in table.batches().iter().map(|batch| batch.column(at)) {
        let files = column.as_struct_opt().and_then(|parts| parts.column_by_name(BYTES_FIELD));
        encoded.extend((0..column.len()).map(|row| match Cell::of(files.unwrap_or(column), row) {
            Cell::Bytes(bytes) if column.is_valid(row) => Some(bytes),
            _ => None,
        }));
    }
    Pictures { column: Some(table.schema().field(at).name()), encoded }
}
