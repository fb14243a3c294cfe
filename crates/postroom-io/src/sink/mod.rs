//! The file sink.

mod csv_cells;
mod csv_row;
mod disk;
mod encoder;
mod error;
mod folder;
mod json_nulls;
mod macros;
mod name;
mod namesake;
mod own_output;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod parts;
mod rolling;
mod saved;
mod writer;

use std::collections::BTreeSet;
use std::fmt;
use std::mem::take;
use std::path::PathBuf;
use std::task::Poll;
use std::time::Duration;

use disk::DiskQueue;
use encoder::Encoder;
pub use error::{WriteError, WriteErrorKind};
use own_output::Claim;
pub(crate) use own_output::OwnOutput;
use partition::{Level, Partitioner};
use parts::Parts;
use postroom::fs::FileSystem;
use postroom::{
    BoxError, Commit, Firing, Prepare, RestoreContext, SnapshotContext, TaskContext, Timestamp,
    TwoPhaseSink,
};
pub use saved::PartFile;
use saved::{FILES, Files, InProgress};
use serde::Serialize;

/// Writes records of type `T` to a folder of CSV, JSON Lines or Parquet files, exactly once.
///
/// ```
/// use postroom::{Checkpoints, EventTime, IterSource, Stream};
/// use postroom_io::FileSink;
///
/// #[derive(serde::Serialize)]
/// struct Square {
///     side: u32,
///     area: u32,
/// }
///
/// # let dir = tempfile::tempdir()?;
/// # let (out, checkpoints) = (dir.path().join("out"), dir.path().join("checkpoints"));
/// Stream::from_source(IterSource::new(1..=2), EventTime::given())
///     .map(|side| Square { side, area: side * side })
///     .sink("squares", FileSink::csv(&out))
///     .checkpoints(Checkpoints::in_dir(checkpoints))
///     .build()?
///     .run()?;
///
/// let part = std::fs::read_dir(&out)?.next().unwrap()?.path();
/// assert_eq!(std::fs::read_to_string(part)?, "side,area\n1,1\n2,4\n");
/// # Ok::<(), postroom::BoxError>(())
/// ```
///
/// # Files
///
/// Records go to a hidden file, `.part-….unfinished`, until it *rolls*: by size, by age, when it
/// is quiet, and always when the task finishes or suspends. Once a checkpoint covers a rolled file
/// it is renamed to `part-<sequence>-<token of the run>.csv`, `.jsonl` or `.parquet`. With no
/// checkpoints, that happens only when the input ends.
///
/// A committed file has at least one record and never changes. Names sort in order of writing.
/// The folder is locked while the task runs, and files with other names are left alone.
///
/// The tasks of a group may share a folder. All but the first add `-<index>` to their names, and
/// each counts its own sequence.
///
/// A thread of the sink's own writes and syncs, so a slow disk is backpressure. Where the task does
/// not [run in real time](TaskContext::runs_in_real_time), its own thread does that.
///
/// # Snapshots
///
/// A restore commits the files that its checkpoint covers, and removes later unfinished ones. It
/// carries on in a copy of the one in progress, up to its length then, which a process that was
/// replaced but still lives cannot write to. The fourth copy rolls. If the format or the columns have
/// changed, new records go to a new file.
pub struct FileSink<T> {
    encoder: Encoder,
    parts: Parts,
    partitioner: Partitioner<T>,
    allow_existing: bool,
    /// The parts in progress that are dealt to this task, from the restore until the recovery.
    restored: Vec<InProgress>,
    /// The unfinished files at the opening. By the recovery, there may be a successor's too.
    found: BTreeSet<String>,
    claim: Option<Claim>,
}

impl<T> FileSink<T> {
    /// Writes UTF-8 CSV with RFC 4180 quoting and `\n` line ends. The folder is made when the task
    /// starts.
    ///
    /// Each file has a header: a struct's field names, and `column_1` and so on for values outside
    /// a struct. `None` and skipped fields are empty. What would not read back fails the task: a
    /// map, a field that holds several values, a variant that holds any, `Some(None)`, or a record
    /// whose columns differ from the first's.
    ///
    /// Skip only `None`. A skipped field that is no `Option` fails the task once another record has
    /// it, since only then does serde show its type.
    ///
    /// Text that a spreadsheet would run as a formula, such as `=1+1` or `a;=1+1`, gets a `'`
    /// before the formula, which [`CsvSource`](crate::CsvSource) takes away again. Numbers such as
    /// `-2` stay as they are. See [`verbatim`](Self::verbatim).
    pub fn csv(dir: impl Into<PathBuf>) -> Self {
        Self::new(dir.into(), Encoder::csv())
    }

    /// Writes one JSON value on each line. The folder is made when the task starts.
    ///
    /// Infinity, NaN and `Some(None)` fail the task, since they would read back as `None`.
    pub fn json_lines(dir: impl Into<PathBuf>) -> Self {
        Self::new(dir.into(), Encoder::json_lines())
    }

    /// Writes Parquet, compressed with Snappy. The folder is made when the task starts.
    ///
    /// Columns are named as for [`csv`](Self::csv), and may all be null.
    ///
    /// | Field | Column |
    /// |---|---|
    /// | `bool`, floats, integers up to 64 bits | The same |
    /// | `i128`, `u128` | `DECIMAL(38, 0)` |
    /// | [`Timestamp`], also with [`timestamp`](crate::timestamp) | `TIMESTAMP` in UTC milliseconds |
    /// | jiff's `Date`; `Timestamp` and `DateTime` | `DATE`; `TIMESTAMP` in UTC or local microseconds |
    /// | Text, a variant with no value, and all else that serialises as text | `STRING` |
    /// | Bytes, as from `serde_bytes` | `BYTE_ARRAY` |
    ///
    /// These fail the task: a map, a field that holds several values, a variant that holds any,
    /// `Some(None)`, an integer of over 38 digits, or a record whose columns differ from the first's.
    ///
    /// A Parquet file cannot be continued after a crash, so files roll at every checkpoint.
    #[cfg(feature = "parquet")]
    pub fn parquet(dir: impl Into<PathBuf>) -> Self {
        Self::new(dir.into(), Encoder::Parquet(parquet::Row::default())).roll_on_checkpoint()
    }

    fn new(dir: PathBuf, encoder: Encoder) -> Self {
        let parts = Parts::new(DiskQueue::new(dir));
        let partitioner = Partitioner::new();
        let (restored, found) = Default::default();
        Self { encoder, parts, partitioner, allow_existing: false, restored, found, claim: None }
    }

    /// Puts each record in the folder `name=value`, as Hive, Spark and DuckDB expect. Each call adds a
    /// level below the last.
    ///
    /// ```
    /// # use postroom::Timestamp;
    /// # use postroom_io::FileSink;
    /// #[derive(serde::Serialize)]
    /// struct Order {
    ///     shop: String,
    ///     at: Timestamp,
    /// }
    ///
    /// // Writes to folders such as `out/day=2026-01-31/shop=Tea%20%26%20Co/`.
    /// let sink = FileSink::json_lines("out")
    ///     .partition_by_date("day", "Europe/Berlin", |order: &Order| order.at)
    ///     .partition_by("shop", |order| order.shop.clone());
    /// ```
    ///
    /// A value is whatever serialises as one number, truth or text, or an `Option` of that. It is
    /// percent-encoded, and if the folder's name would then be over 255 bytes, cut short and given a
    /// hash. Records are written whole, with any field that the value came from. A field called `name`
    /// fails the task unless it has that value, since readers would show the folder's in its place.
    ///
    /// At most 64 files are kept open, however many partitions there are.
    ///
    /// The task fails to start unless `name` is unique, begins with an ASCII letter, and has up to 64
    /// of those, digits and `_`.
    #[must_use]
    pub fn partition_by<V: Serialize>(
        self,
        name: &str,
        value_of: impl Fn(&T) -> V + Send + 'static,
    ) -> Self {
        self.with_level(Level::of_value(name, value_of))
    }

    /// [Partitions](Self::partition_by) by the date that a time has in a `zone` of the system's
    /// database, such as `UTC` or `America/New_York`. The task fails to start if there is no such zone.
    #[must_use]
    pub fn partition_by_date<R: Into<Option<Timestamp>>>(
        self,
        name: &str,
        zone: &str,
        time_of: impl Fn(&T) -> R + Send + 'static,
    ) -> Self {
        self.with_level(Level::of_date(name, zone, time_of))
    }

    fn with_level(mut self, level: Level<T>) -> Self {
        self.parts.disk.folder().levels.push(level.name.clone());
        self.partitioner.levels.push(level);
        self
    }

    /// Uses another file system than the operating system's.
    #[must_use]
    pub fn on(mut self, file_system: impl FileSystem) -> Self {
        self.parts.disk.folder().file_system = Box::new(file_system);
        self
    }

    /// Rolls a file after the record that brings it to `bytes` or more. The default is 128 MiB.
    #[must_use]
    pub fn roll_at_bytes(mut self, bytes: u64) -> Self {
        self.parts.rolling.bytes = bytes;
        self
    }

    /// Rolls a file this long after its first record, across restarts too. The default is 60
    /// seconds, and [`Duration::MAX`] is never.
    #[must_use]
    pub fn roll_after(mut self, age: Duration) -> Self {
        self.parts.rolling.age = age;
        self
    }

    /// Rolls a file this long after its last record, or after a restore. The default is 60
    /// seconds, and [`Duration::MAX`] is never.
    #[must_use]
    pub fn roll_when_quiet(mut self, quiet: Duration) -> Self {
        self.parts.rolling.quiet = quiet;
        self
    }

    /// Rolls at every checkpoint too, so that records show as soon as they can, in more files.
    #[must_use]
    pub fn roll_on_checkpoint(mut self) -> Self {
        self.parts.rolling.on_checkpoint = true;
        self
    }

    /// Writes CSV text as it is, for files that only programs read. A spreadsheet may then run it
    /// as a formula. Read such files with [`CsvSource::verbatim`](crate::CsvSource::verbatim).
    #[must_use]
    pub fn verbatim(mut self) -> Self {
        self.encoder.verbatim();
        self
    }

    /// Takes a file that has gone as committed, for a reader that moves or deletes what it has
    /// read. The loss of an unfinished file then goes unnoticed too.
    #[must_use]
    pub fn allow_missing_files(mut self) -> Self {
        self.parts.disk.folder().allow_missing = true;
        self
    }

    /// Lets a task with no restored state add to an earlier run's committed files. By default it
    /// fails, since reading the same input again would duplicate them.
    #[must_use]
    pub fn allow_existing_files(mut self) -> Self {
        self.allow_existing = true;
        self
    }
}

impl<T: Serialize + 'static> TwoPhaseSink for FileSink<T> {
    type In = T;
    type Transaction = PartFile;

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        for (task, files) in cx.load_all::<Files>(FILES)?.into_iter().enumerate() {
            self.allow_existing = true;
            self.parts.next_sequence = self.parts.next_sequence.max(files.next_sequence);
            if cx.share().is_dealt(task) {
                self.restored.extend(files.into_parts());
            }
        }
        Ok(())
    }

    /// Changes no file, because the rest of the chain may yet refuse the checkpoint.
    fn open(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.partitioner.check().map_err(|kind| self.parts.error(kind))?;
        self.parts.disk.lock(cx)?;
        let levels = self.parts.disk.folder().levels.clone();
        self.claim = Claim::new(self.parts.disk.dir(), levels, cx);
        let unused = match self.parts.disk.folder().last_committed()? {
            Some((_, path)) if !self.allow_existing => {
                return Err(WriteError::new(&path, WriteErrorKind::ExistingOutput).into());
            }
            Some((sequence, _)) => sequence.saturating_add(1),
            None => 0,
        };
        self.parts.next_sequence = self.parts.next_sequence.max(unused);
        self.found = self.parts.disk.folder().list_unfinished(cx.share())?;
        for in_progress in &self.restored {
            self.parts.disk.folder().can_resume(&in_progress.part)?;
        }
        Ok(())
    }

    fn check(&mut self, part: &PartFile, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(self.parts.disk.folder().can_resume(part).map(drop)?)
    }

    fn recover(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        if !self.partitioner.levels.is_empty() {
            self.partitioner.ignores_case = self.parts.disk.folder().ignores_case(cx.share())?;
        }
        self.parts.recover(take(&mut self.restored), take(&mut self.found), cx)?;
        Ok(self.parts.disk.start(cx)?)
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        self.parts.disk.poll_room(cx).map_err(Into::into)
    }

    fn write(
        &mut self,
        record: T,
        _: Option<Timestamp>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        if let Err(cause) = self.encoder.encode(&record) {
            let reason = cause.to_string();
            return Err(self.parts.error(WriteErrorKind::Record { reason }).into());
        }
        self.partitioner.place(&record).map_err(|kind| self.parts.error(kind))?;
        self.parts.append(self.partitioner.partition(), &self.encoder, cx)
    }

    fn on_timer(&mut self, _: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.parts.on_timer(cx)
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, PartFile>,
        cx: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        self.parts.prepare(out, cx).map_err(Into::into)
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save(FILES, &self.parts.save())?)
    }

    fn commit(&mut self, part: &PartFile, cx: &mut TaskContext<'_>) -> Result<Commit, BoxError> {
        Ok(match self.parts.disk.poll_commit(part, cx)? {
            Poll::Ready(commit) => commit,
            Poll::Pending => Commit::Pending,
        })
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.parts.close();
        Ok(())
    }
}

impl<T> fmt::Debug for FileSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSink")
            .field("dir", &self.parts.disk.dir())
            .field("format", &self.encoder.extension())
            .field("partitions", &Vec::from_iter(self.partitioner.levels.iter().map(|it| &it.name)))
            .field("rolling", &self.parts.rolling)
            .finish_non_exhaustive()
    }
}
