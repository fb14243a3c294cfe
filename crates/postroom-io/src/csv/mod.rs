//! The CSV source.

mod decode;
mod header;
mod rows;

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::task::{Poll, ready};

use postroom::{BoxError, Next, RestoreContext, SnapshotContext, Source, SourceContext};
use rows::Rows;
use serde::de::DeserializeOwned;

use crate::input::Input;
use crate::{Progress, ReadError};

/// The name of the source's state in snapshots.
const POSITION: &str = "position";

/// Streams the rows of a CSV file as records of type `T`.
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
/// The file is UTF-8, plain or gzip, with a header, commas and RFC 4180 quoting. It may have a
/// byte-order mark, any line endings, blank lines and no final newline. Other encodings and
/// delimiters are refused. The first bad row fails the task with a [`ReadError`].
///
/// A struct's fields are matched to columns by name, and other columns are ignored. A column that
/// differs from a field only in case, spaces or punctuation is an error, even if the field is
/// optional. Values are taken as written, spaces included, and an empty one is `None`.
///
/// # Snapshots
///
/// A restore goes on with the next row. It seeks in a plain file, but must decompress gzip from
/// the start. The file may have been moved or appended to. The restore fails if the file has
/// become smaller, or if the part that was read has changed. Once that part is over 16 MiB of a
/// plain file, only its first and last 4 KiB are compared.
pub struct CsvSource<T> {
    rows: Rows,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> CsvSource<T> {
    /// Opens a file, and tells from its content whether it is gzip. The header is read when the
    /// task starts.
    ///
    /// # Errors
    /// If the path is not a regular file that can be read, or the file is plainly not UTF-8 text.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Ok(Self { rows: Rows::new(Input::open(path.as_ref())?), record: PhantomData })
    }

    /// Refuses a row of more than `bytes`, counted after decompression and without its line break.
    /// This bounds the source's memory to a small multiple of it. The default is 16 MiB.
    #[must_use]
    pub fn max_row_bytes(mut self, bytes: usize) -> Self {
        self.rows.max_row_bytes = bytes;
        self
    }

    /// A handle by which any thread can see how much of the file has been read.
    pub fn progress(&self) -> Progress {
        self.rows.input.progress().clone()
    }

    fn read_header_once(&mut self) -> Poll<Result<(), ReadError>> {
        if self.rows.header().is_empty() {
            ready!(self.rows.read_header())?;
            header::check::<T>(&self.rows)?;
        }
        Poll::Ready(Ok(()))
    }

    fn advance(&mut self) -> Poll<Result<bool, ReadError>> {
        ready!(self.read_header_once())?;
        self.rows.advance()
    }
}

impl<T: DeserializeOwned + 'static> Source for CsvSource<T> {
    type Out = T;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<T>, BoxError> {
        Ok(match self.advance()? {
            Poll::Ready(true) => Next::Record(decode::decode(&self.rows)?),
            Poll::Ready(false) => Next::End,
            Poll::Pending => {
                cx.waker().wake_by_ref();
                Next::Pending
            }
        })
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        // Before the header there is nothing to lose by starting again.
        if self.read_header_once()?.is_ready() {
            cx.save(POSITION, &self.rows.input.position())?;
        }
        Ok(())
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let Some(position) = cx.load(POSITION)? else { return Ok(()) };
        let header = loop {
            if let Poll::Ready(header) = self.read_header_once() {
                break header;
            }
        };
        // A replaced file explains a bad header, so it is reported first.
        self.rows.input.resume(&position)?;
        Ok(header?)
    }
}

impl<T> fmt::Debug for CsvSource<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = &self.rows.input;
        f.debug_struct("CsvSource")
            .field("path", &input.path())
            .field("line", &input.line())
            .finish_non_exhaustive()
    }
}
