//! The CSV source.

mod cells;
mod detect;
mod format;
mod header;
mod hints;
mod macros;
mod marks;
mod mismatch;
mod number;
mod record;
mod retry;
mod untyped;
mod value;

pub use self::format::Csv;
use crate::dialect::DecimalMark;
use crate::file::FileSource;

/// Streams the rows of CSV files as records of type `T`.
///
/// ```
/// use postroom::{EventTime, Stream};
/// use postroom_io::CsvSource;
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     item: String,
///     cents: u64,
/// }
///
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("orders.csv");
/// std::fs::write(&path, "item,cents\ntea,350\ncake,420\n")?;
///
/// let report = Stream::from_source(CsvSource::<Order>::open(&path)?, EventTime::given())
///     .for_each("print", |order| Ok(println!("{}: {}", order.item, order.cents)))
///     .build()?
///     .run()?;
/// assert_eq!(report.records(), 2);
/// # Ok::<(), postroom::BoxError>(())
/// ```
///
/// # Format
///
/// A file has RFC 4180 quoting, and a header unless [`no_header`](CsvSource::no_header) is set. Its
/// delimiter, its decimal mark and any title above the header are detected, and what could be read
/// in two ways is an error that names the setting for it. See [`FileSource`] for encodings, several
/// files, pipes, bad rows and snapshots.
///
/// A struct's fields are matched to columns by name, whatever their case, spaces and punctuation,
/// and other columns are ignored. A map takes every column, and a tuple takes them in order. Text
/// is taken as written, but for the `'` that [`FileSink`](crate::FileSink) puts before a formula,
/// and an empty cell is `None`. A number may have spaces around it and marks between its thousands.
/// A field that takes any type gets a number only if that loses nothing, so `007` stays text.
pub type CsvSource<T, const BAD_ROWS: bool = false> = FileSource<T, Csv, BAD_ROWS>;

impl<T, const BAD_ROWS: bool> CsvSource<T, BAD_ROWS> {
    /// Sets what separates the cells. By default it is whichever of a comma, semicolon, tab and
    /// vertical bar splits the header best.
    ///
    /// # Panics
    /// If it is a quote, a line break or not ASCII.
    #[must_use]
    pub fn delimiter(self, delimiter: char) -> Self {
        let byte = u8::try_from(delimiter).ok().filter(|&byte| detect::can_delimit(byte));
        assert!(byte.is_some(), "{delimiter:?} is a quote, a line break or not ASCII");
        self.with(|it| it.dialect.delimiter = byte)
    }

    /// Sets what comes before a fraction. By default the first number that shows it decides, and a
    /// later number that disagrees is bad. So is one such as `1,234` while nothing has shown it.
    #[must_use]
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        self.with(|it| it.dialect.decimal_mark = Some(mark))
    }

    /// Sets the header's line, counted from 1, and skips what is above it. By default it is the
    /// first of 32 lines that names two of a struct's fields, or failing that, one.
    #[must_use]
    pub fn header_line(self, line: u64) -> Self {
        self.with(|it| it.dialect.header_line = Some(line))
    }

    /// Reads files that have no header. A struct then takes the columns in order, as a tuple does,
    /// and maps and errors call them `1`, `2` and so on.
    ///
    /// Every row must have as many cells as the first, whose line
    /// [`header_line`](Self::header_line) can set. If that row has more than one possible
    /// delimiter, set the right one.
    #[must_use]
    pub fn no_header(self) -> Self {
        self.with(|it| it.has_header = false)
    }

    /// Sets whether spaces around a cell, outside its quotes, are dropped. By default they are if
    /// the header has a space after every delimiter.
    #[must_use]
    pub fn trim(self, trim: bool) -> Self {
        self.with(|it| it.dialect.trim = Some(trim))
    }

    /// Keeps the `'` in text such as `'=1+1`. By default it is taken for a guard against formulas,
    /// as [`FileSink`](crate::FileSink) writes them, and dropped.
    #[must_use]
    pub fn verbatim(self) -> Self {
        self.with(|it| it.is_verbatim = true)
    }

    /// Takes a row of nothing but delimiters and spaces as a record. By default it is skipped,
    /// since that is how spreadsheets save a blank row.
    #[must_use]
    pub fn keep_empty_rows(self) -> Self {
        self.with(|it| it.keeps_empty_rows = true)
    }
}
