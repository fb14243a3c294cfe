//! Files to read, and tasks that read them.

use std::cell::{OnceCell, RefCell};
use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use postroom::testing::run_until_idle;
use postroom::{Barrier, CheckpointId, EventTime, Handle, Source, Stream, TaskError, TimeOf};
use postroom_io::{CsvSource, ReadError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempPath};

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct Row {
    pub(crate) id: u32,
    pub(crate) name: String,
}

pub(crate) fn row(id: u32, name: &str) -> Row {
    Row { id, name: name.to_owned() }
}

/// A file with no extension, which is removed when dropped.
pub(crate) fn file(bytes: impl AsRef<[u8]>) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, bytes).unwrap();
    path
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn plain_and_gzip(bytes: impl AsRef<[u8]>) -> [TempPath; 2] {
    [file(&bytes), file(gzip(&bytes))]
}

pub(crate) fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// A header and `count` rows, whose names have `width` bytes.
pub(crate) fn table(count: u32, width: usize) -> String {
    let name = "x".repeat(width);
    (1..=count).fold("id,name\n".to_owned(), |text, id| text + &format!("{id},{name}\n"))
}

/// What a task did.
pub(crate) struct Run<T> {
    pub(crate) records: Vec<T>,
    /// One before the first record, one after each, and one at the end.
    pub(crate) snapshots: Vec<Vec<u8>>,
    pub(crate) failure: Option<TaskError>,
}

impl<T: Debug> Run<T> {
    #[track_caller]
    pub(crate) fn finished(self) -> Vec<T> {
        assert!(self.failure.is_none(), "{:?}", self.failure);
        self.records
    }

    #[track_caller]
    pub(crate) fn error(&self) -> &ReadError {
        let Some(failure) = &self.failure else { panic!("no error, but {:?}", self.records) };
        failure.cause().downcast_ref().unwrap()
    }
}

/// Gives each run checkpoint ids above those of any run that it could be restored from.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(crate) fn run<S: Source>(source: S, snapshot: Option<&[u8]>) -> Run<S::Out> {
    run_in_time(source, EventTime::given(), snapshot)
}

pub(crate) fn run_in_time<S: Source>(
    source: S,
    time: EventTime<impl TimeOf<S::Out>>,
    snapshot: Option<&[u8]>,
) -> Run<S::Out> {
    let (records, snapshots) = (Rc::new(RefCell::new(vec![])), Rc::new(RefCell::new(vec![])));
    let handle = Rc::new(OnceCell::<Handle>::new());
    let first_id = NEXT_ID.fetch_add(1 << 32, Ordering::Relaxed);
    let barrier = move |records: usize| Barrier::new(CheckpointId::new(first_id + records as u64));

    let mut pipeline = Stream::from_source(source, time)
        .for_each("collect", {
            let (records, handle) = (Rc::clone(&records), Rc::clone(&handle));
            move |record| {
                records.borrow_mut().push(record);
                handle.get().unwrap().barrier(barrier(records.borrow().len()));
                Ok(())
            }
        })
        .on_snapshot({
            let snapshots = Rc::clone(&snapshots);
            move |snapshot| {
                snapshots.borrow_mut().push(snapshot.into_bytes());
                Ok(())
            }
        });
    if let Some(snapshot) = snapshot {
        pipeline = pipeline.restore(snapshot.to_vec());
    }
    let mut task = pipeline.build().unwrap();
    handle.get_or_init(|| task.handle()).barrier(barrier(0));

    let failure = run_until_idle(&mut task).map(|step| assert!(step.report().is_some())).err();
    Run { records: records.take(), snapshots: snapshots.take(), failure }
}

pub(crate) fn read_as<T: DeserializeOwned + 'static>(path: &TempPath) -> Run<T> {
    run(CsvSource::open(path).unwrap(), None)
}

pub(crate) fn read(path: &TempPath) -> Run<Row> {
    read_as(path)
}

pub(crate) fn resume(path: &TempPath, snapshot: &[u8]) -> Run<Row> {
    run(CsvSource::open(path).unwrap(), Some(snapshot))
}

/// The message, without the path that it starts with.
#[track_caller]
pub(crate) fn message(error: &ReadError) -> String {
    let path = error.path().display().to_string();
    error.to_string().strip_prefix(&path).unwrap().to_owned()
}
