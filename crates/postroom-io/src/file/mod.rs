//! The source for files and pipes, whatever their format.

mod feed;
mod files;
mod folder;
mod format;
mod generation;
mod order;
mod origin;
mod reader;
mod restore;
mod rotation;
mod saved;
mod trail;
mod turns;

use std::collections::HashSet;
use std::convert::identity;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use postroom::{BoxError, Either, Next, RestoreContext, SnapshotContext, Source, SourceContext};
use serde::de::DeserializeOwned;

use self::files::Files;
use self::folder::Folder;
#[cfg(test)]
pub(crate) use self::format::check_tries;
pub(crate) use self::format::{Format, Settings};
use self::origin::Origin;
use crate::bad_row::BadRow;
use crate::dialect::Encoding;
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Access, Progress};

/// How many files are kept open between reads, unless they are followed.
const MAX_OPEN: usize = 64;

/// Streams the rows of files, folders or pipes as records of type `T`. Use it as a
/// [`CsvSource`](crate::CsvSource) or a [`JsonLinesSource`](crate::JsonLinesSource).
///
/// Each input may be gzip, and UTF-8, UTF-16 or Windows-1252, with a byte-order mark, any line
/// endings, blank lines and no final newline. The first bad row fails the task with a
/// [`ReadError`], unless [`with_bad_rows`](Self::with_bad_rows) is used.
///
/// # Snapshots
///
/// A restore goes on with each file's next row, in the dialect that it had. It seeks in a plain
/// file, but must decode gzip and UTF-16 from the start, which holds up neither mail nor snapshots.
/// A file may have been appended to, and moved if it is the only one. The task fails, before it
/// gives any row of the file, if that has become smaller or the part that was read has changed. Only
/// the first and last 4 KiB of that part are compared if it is over 16 MiB of a plain file, or if
/// the file was finished and has kept its size.
///
/// # Several tasks
///
/// Give every task of a [group](postroom::Job::tasks) all the paths. They deal the files out among
/// them, and again when their number changes.
///
/// # Pipes
///
/// Standard input, and any path that is not a regular file, is read by a thread, at most 400 KiB
/// ahead of the task. That thread lasts until its read returns, even if the task has stopped.
///
/// A pipe cannot replay, so snapshots hold nothing of it. After a restore it is read as a new
/// input, header and all. Rows taken from it after the snapshot are lost unless they are sent
/// again, and rows from before the snapshot count twice if they are.
pub struct FileSource<T, F, const BAD_ROWS: bool = false> {
    inputs: Inputs<F>,
    settings: Settings,
    record: PhantomData<fn() -> T>,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost each record a load")]
enum Inputs<F> {
    Files(Files<F>),
    Folder(Box<Folder<F>>),
}

/// Calls a method that both kinds of [`Inputs`] have.
macro_rules! either {
    ($inputs:expr, $($call:tt)+) => {
        match $inputs {
            Inputs::Files(files) => files.$($call)+,
            Inputs::Folder(folder) => folder.$($call)+,
        }
    };
}

impl<T, F> FileSource<T, F> {
    /// Reads a file or a named pipe, or standard input if `path` is `-`.
    ///
    /// # Errors
    /// If the path is a directory or cannot be read, or the file is plainly not text.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::open_all([path])
    }

    /// Reads several inputs, each a [`Split`](postroom::Split) with its own watermark and dialect.
    ///
    /// The file that lags in event time is read first, so regular files give their records in the
    /// same order on every run. Without event time they are read one after another. At most 64 are
    /// kept open, unless they are followed.
    ///
    /// Positions are saved under the paths as they are spelled here. A restored job may be given
    /// further files, and need not be given those that were finished and have been deleted.
    ///
    /// # Errors
    /// As for [`open`](Self::open), or if a file is given twice, by one path or by two.
    pub fn open_all(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self, ReadError> {
        let (mut names, mut keys) = (HashSet::new(), HashSet::new());
        let origins = paths.into_iter().map(|path| {
            let access = if names.len() < MAX_OPEN { Access::Open } else { Access::Closed };
            let origin = Origin::at(path.as_ref(), access)?;
            if !names.insert(origin.name()) || origin.key().is_some_and(|key| !keys.insert(key)) {
                return Err(ReadError::new(&origin.path, ReadErrorKind::GivenTwice));
            }
            Ok(origin)
        });
        Ok(Self::new(Inputs::Files(Files::new(origins.collect::<Result<_, _>>()?))))
    }

    /// Reads each file in a folder and its subfolders once, across restores too. A glob such as
    /// `inbox/*.csv` or `logs/**/*.gz` reads only the files that match.
    ///
    /// ```no_run
    /// # use postroom_io::JsonLinesSource;
    /// # type Order = (String, u64);
    /// let orders = JsonLinesSource::<Order>::folder("inbox")?.follow();
    /// # Ok::<(), postroom::BoxError>(())
    /// ```
    ///
    /// It ends when it has read what is there, unless it [follows](Self::follow) the folder. Names
    /// that begin with `.` or `_`, or end in `.tmp`, `.part` or the like, are passed over. A file that
    /// grows or is renamed goes on at its next row, and other content under an old name is a new file.
    /// Snapshots forget a file once it has gone.
    ///
    /// The watermark passes no file that has been found and not yet read, whatever its name. To know
    /// where each begins in event time, the source gives the first few rows of all before the rest of any.
    ///
    /// In a [group](postroom::Job::tasks) the first task reads every file, and the others hold nothing
    /// back. A task that was idle for lack of files would find the rows of its next one late.
    ///
    /// # Errors
    /// If there is no such folder, or the glob is not valid.
    pub fn folder(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Ok(Self::new(Inputs::Folder(Box::new(Folder::new(path.as_ref())?))))
    }

    /// Reads standard input.
    pub fn stdin() -> Self {
        Self::new(Inputs::Files(Files::new(vec![Origin::stdin()])))
    }

    /// Gives each bad row as a [`BadRow`] on the right, for [`divert`](postroom::Stream::divert), and
    /// counts it in [`Report::bad_records`](postroom::Report::bad_records). What is wrong with a
    /// whole file, such as a missing column, still fails the task.
    ///
    /// ```
    /// use postroom::{Either, EventTime, Stream, Timestamp};
    /// use postroom_io::{BadRow, CsvSource};
    ///
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("orders.csv");
    /// std::fs::write(&path, "item,millis\ntea,350\ncake,soon\n")?;
    ///
    /// let orders = CsvSource::open(&path)?.with_bad_rows();
    /// // A bad row has no time, and so moves no watermark.
    /// let time = EventTime::of(|row: &Either<(String, i64), BadRow>| {
    ///     row.as_ref().left().map(|(_, millis)| Timestamp::from_millis(*millis))
    /// });
    /// let report = Stream::from_source(orders, time)
    ///     .divert(|bad| bad.for_each("warn", |row| Ok(eprintln!("{row}"))))
    ///     .for_each("print", |order| Ok(println!("{order:?}")))
    ///     .build()?
    ///     .run()?;
    /// assert_eq!((report.records(), report.bad_records()), (2, 1));
    /// # Ok::<(), postroom::BoxError>(())
    /// ```
    pub fn with_bad_rows(self) -> FileSource<T, F, true> {
        FileSource { inputs: self.inputs, settings: self.settings, record: PhantomData }
    }

    fn new(inputs: Inputs<F>) -> Self {
        Self { inputs, settings: Settings::default(), record: PhantomData }
    }
}

impl<T, F, const BAD_ROWS: bool> FileSource<T, F, BAD_ROWS> {
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Waits for more at the end of each file, and looks every 50 ms. A row is given only once its
    /// line break has been written, and is bad if the file is rotated before then.
    ///
    /// Rows are followed through a rotation, whether it renames the file or copies and truncates it,
    /// and into gzip. That works across a restore too, while the rotated files are beside it, one
    /// folder down, or [where you say](Self::rotated_into). A file that is replaced by a longer copy
    /// of itself goes on at the same row. Any other change may have cost rows, and fails the task.
    ///
    /// A [folder](Self::folder) is instead listed again and again, for files that are new or have grown.
    /// There a last row needs no line break once its file has not changed for a minute, or if it is
    /// a whole JSON value.
    #[must_use]
    pub fn follow(self) -> Self {
        self.with(|it| it.follows = true)
    }

    /// Names the folder to which [followed](Self::follow) files are rotated, as by logrotate's
    /// `olddir`. It is needed only if that is not directly under their own.
    #[must_use]
    pub fn rotated_into(self, folder: impl AsRef<Path>) -> Self {
        self.with(|it| it.rotated_into = Some(folder.as_ref().to_owned()))
    }

    /// Logs a warning instead of failing when a file is found changed, at a restore or while it is
    /// [followed](Self::follow), and reads it from its start. Rows may then be skipped or repeated.
    #[must_use]
    pub fn tolerate_changes(self) -> Self {
        self.with(|it| it.tolerates_changes = true)
    }

    /// Sets the encoding of files that have no byte-order mark. By default the first row that is
    /// not ASCII decides between UTF-8 and Windows-1252, and a later row that disagrees is bad.
    #[must_use]
    pub fn encoding(self, encoding: Encoding) -> Self {
        self.with(|it| it.dialect.encoding = Some(encoding))
    }

    /// Refuses a row of more than `bytes`, counted after decompression and without its line break.
    /// This bounds the memory for each file to a small multiple of it. The default is 16 MiB.
    #[must_use]
    pub fn max_row_bytes(self, bytes: usize) -> Self {
        self.with(|it| it.max_row_bytes = bytes)
    }

    /// A handle by which any thread can see how much has been read.
    pub fn progress(&self) -> Progress {
        match &self.inputs {
            Inputs::Files(Files { origins, .. }) => Progress::new(
                origins.iter().map(|it| it.meter.clone()),
                origins.iter().all(Origin::is_file),
            ),
            Inputs::Folder(folder) => Progress::new([folder.meter.clone()].into_iter(), false),
        }
    }
}

/// Implements `Source` with or without bad rows, which differ only in what a row is given as.
macro_rules! source {
    ($bad_rows:literal, $out:ty, $good:expr, $bad:expr) => {
        impl<T: DeserializeOwned + 'static, F: Format> Source for FileSource<T, F, $bad_rows> {
            type Out = $out;

            #[inline]
            fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<$out>, BoxError> {
                either!(&mut self.inputs, poll(cx, $good, $bad))
            }

            fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
                match &mut self.inputs {
                    Inputs::Files(files) => files.open::<T>(&self.settings, cx),
                    Inputs::Folder(folder) => folder.open(&self.settings, cx),
                }
            }

            fn has_end(&self) -> bool {
                !self.settings.follows
            }

            fn reads_its_share(&self) -> bool {
                matches!(&self.inputs, Inputs::Files(files) if files.origins.len() > 1)
            }

            fn last_position(&self) -> Option<String> {
                either!(&self.inputs, last_position())
            }

            fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
                either!(&self.inputs, snapshot(cx))
            }

            fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
                either!(&mut self.inputs, restore(cx))
            }
        }
    };
}

source!(false, T, identity, Err);
source!(true, Either<T, BadRow>, Either::Left, |error| Ok(Either::Right(BadRow::of(error))));

impl<T, F, const BAD_ROWS: bool> fmt::Debug for FileSource<T, F, BAD_ROWS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = match &self.inputs {
            Inputs::Files(files) => files.origins.iter().map(|origin| &*origin.path).collect(),
            Inputs::Folder(folder) => vec![folder.path()],
        };
        f.debug_struct("FileSource").field("paths", &paths).finish_non_exhaustive()
    }
}
