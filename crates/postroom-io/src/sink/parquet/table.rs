//! Turns rows into the bytes of one Parquet file, a row group at a time.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::kind::Kind;
use super::row::{Columns, cells_of};

/// How many bytes of rows make a row group.
pub(in crate::sink) const ROW_GROUP_BYTES: usize = 4 << 20;
/// About what the footer takes for each column of each row group.
const FOOTER_BYTES: usize = 1024;

type File = SerializedFileWriter<Vec<u8>>;

pub(in crate::sink) struct Table {
    columns: Columns,
    /// From the first row group on.
    file: Option<File>,
}

impl Table {
    pub(in crate::sink) fn new(columns: Columns) -> Self {
        Self { columns, file: None }
    }

    /// What it holds until the file ends.
    pub(in crate::sink) fn memory(&self) -> usize {
        let groups = self.file.as_ref().map_or(0, |it| it.flushed_row_groups().len());
        groups * self.columns.0.len() * FOOTER_BYTES
    }

    /// Replaces the rows in `buffer` with the next bytes of the file.
    pub(in crate::sink) fn encode(&mut self, buffer: &mut Vec<u8>, is_last: bool) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(start(&self.columns)?),
        };
        if !buffer.is_empty() {
            write_row_group(file, buffer)?;
        }
        if is_last {
            file.finish()?;
        }
        file.flush()?;
        *buffer = std::mem::take(file.inner_mut());
        Ok(())
    }
}

fn start(Columns(columns): &Columns) -> Result<File> {
    let fields = columns.iter().zip(1..).map(|((name, kind), place)| {
        // Readers can turn whatever a later file has in this column into text.
        let kind = kind.unwrap_or(Kind::Text);
        kind.column(name.unwrap_or(&format!("column_{place}"))).map(Arc::new)
    });
    let schema = Type::group_type_builder("record").with_fields(fields.collect::<Result<_>>()?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    File::new(Vec::new(), Arc::new(schema.build()?), Arc::new(properties.build()))
}

fn write_row_group(file: &mut File, rows: &[u8]) -> Result<()> {
    let (cells, width) = (Vec::from_iter(cells_of(rows)), file.schema_descr().num_columns());
    let mut group = file.next_row_group()?;
    for first in 0..width {
        let mut column = group.next_column()?.expect("the schema has this many columns");
        write_column(column.untyped(), &Vec::from_iter(cells.chunks(width).map(|it| it[first])))?;
        column.close()?;
    }
    group.close().map(drop)
}

fn write_column(column: &mut ColumnWriter<'_>, cells: &[Option<&[u8]>]) -> Result<usize> {
    fn sized<const N: usize>(cell: &[u8]) -> [u8; N] {
        cell.try_into().expect("a cell has the size of its column's type")
    }
    let levels = Vec::from_iter(cells.iter().map(|cell| i16::from(cell.is_some())));
    macro_rules! write_as {
        ($column:ident, $value:expr) => {{
            let values = Vec::from_iter(cells.iter().flatten().copied().map($value));
            $column.write_batch(&values, Some(&levels), None)
        }};
    }
    match column {
        ColumnWriter::BoolColumnWriter(to) => write_as!(to, |it| it == [1]),
        ColumnWriter::Int32ColumnWriter(to) => write_as!(to, |it| i32::from_be_bytes(sized(it))),
        ColumnWriter::Int64ColumnWriter(to) => write_as!(to, |it| i64::from_be_bytes(sized(it))),
        ColumnWriter::FloatColumnWriter(to) => write_as!(to, |it| f32::from_be_bytes(sized(it))),
        ColumnWriter::DoubleColumnWriter(to) => write_as!(to, |it| f64::from_be_bytes(sized(it))),
        ColumnWriter::ByteArrayColumnWriter(to) => write_as!(to, ByteArray::from),
        ColumnWriter::FixedLenByteArrayColumnWriter(to) => write_as!(to, |it| it.to_vec().into()),
        ColumnWriter::Int96ColumnWriter(_) => unreachable!("no kind is stored in 96 bits"),
    }
}
