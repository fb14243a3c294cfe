//! A folder to put files in and look at, and a sink to drive.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::task::Poll;

use postroom::host::Driver;
use postroom::{Chain, Element, ManualClock, Snapshot, Stream, TaskError};
use postroom_io::FileSink;
use serde::Serialize;
use tempfile::TempDir;
use walkdir::WalkDir;

pub(crate) struct Dir(TempDir);

impl Dir {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> File {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file
    }

    /// Gives the name to a new file in one step.
    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.append(".new", bytes);
        self.rename(".new", name);
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// The hidden or the visible files at any depth, by name, each with its partition.
    pub(crate) fn files(&self, hidden: bool) -> Vec<(String, PathBuf)> {
        let entries = WalkDir::new(&self.0).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|it| it.file_type().is_file());
        let files = files.filter(|it| it.file_name().to_str().unwrap().starts_with('.') == hidden);
        let with_partition = |path: PathBuf| {
            let partition = path.parent().unwrap().strip_prefix(&self.0).unwrap();
            (partition.to_str().unwrap().to_owned(), path)
        };
        files.map(|it| with_partition(it.into_path())).collect()
    }

    /// What a reader finds in each partition.
    pub(crate) fn partitions(&self) -> BTreeMap<String, String> {
        let mut all = BTreeMap::<_, String>::new();
        for (partition, path) in self.files(false) {
            *all.entry(partition).or_default() += &fs::read_to_string(path).unwrap();
        }
        all
    }
}

pub(crate) fn lines(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|it| format!("{it}\n")).collect()
}

pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) % limit
    }
}

/// One run of a sink. Dropping it is a crash.
pub(crate) struct Run<C: Chain<Infallible>>(pub(crate) Driver<Infallible, C>);

pub(crate) fn start<T: Serialize + 'static>(
    sink: FileSink<T>,
    clock: &ManualClock,
    snapshot: Option<Vec<u8>>,
) -> Result<Run<impl Chain<Infallible, In = T> + use<T>>, TaskError> {
    let pipeline = Stream::pushed().sink("files", sink);
    let mut builder = pipeline.driver().clock(clock.clock()).checkpointed();
    if let Some(snapshot) = snapshot {
        builder = builder.restore(snapshot);
    }
    let mut driver = builder.open()?;
    driver.poll()?;
    Ok(Run(driver))
}

impl<C: Chain<Infallible>> Run<C> {
    pub(crate) fn write(&mut self, record: C::In) -> Result<(), TaskError> {
        self.0.push(Element::Record(record, None))
    }

    /// Takes a snapshot, and does not say that it is durable.
    pub(crate) fn prepare(&mut self) -> Snapshot {
        let Poll::Ready(snapshot) = self.0.snapshot().unwrap() else { panic!("it is stuck") };
        snapshot
    }

    pub(crate) fn checkpoint(&mut self) -> Vec<u8> {
        let snapshot = self.prepare();
        self.0.checkpoint_complete(snapshot.id()).unwrap();
        snapshot.into_bytes()
    }

    pub(crate) fn finish(mut self) {
        self.0.end_input().unwrap();
        self.checkpoint();
    }
}

pub(crate) fn write_all<T: Serialize + 'static>(
    sink: FileSink<T>,
    records: impl IntoIterator<Item = T>,
) -> Result<(), TaskError> {
    let mut run = start(sink, &ManualClock::new(), None)?;
    records.into_iter().try_for_each(|record| run.write(record))?;
    run.finish();
    Ok(())
}

/// Writes rising numbers through seeded checkpoints, pauses and crashes. Returns how many.
pub(crate) fn write_through_crashes(seed: u64, sink: impl Fn() -> FileSink<u64>) -> u64 {
    let (mut random, clock) = (Random(seed), ManualClock::new());
    let (mut next, mut saved) = (0, (0, None));
    let mut run = start(sink(), &clock, None).unwrap();
    for _ in 0..120 {
        match random.below(16) {
            0 => saved = (next, Some(run.checkpoint())),
            // Stored, but the sink does not hear of that.
            1 => saved = (next, Some(run.prepare().into_bytes())),
            2 => {
                drop(run);
                (run, next) = (start(sink(), &clock, saved.1.clone()).unwrap(), saved.0);
            }
            3 => {
                clock.advance(std::time::Duration::from_secs(25));
                run.0.poll().unwrap();
            }
            _ => {
                run.write(next).unwrap();
                next += 1;
            }
        }
    }
    run.finish();
    next
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, impl ToString>, words: &str) {
    let Err(error) = result.map_err(|it| it.to_string()) else { panic!("expected {words:?}") };
    assert!(error.contains(words), "{error}");
}
