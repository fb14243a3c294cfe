//! An ordered map of bytes in a nameless file, for the state of one table that does not fit in memory.
//!
//! It is scratch. All of it is one transaction that is never committed, and nothing is ever synced.

use std::borrow::Cow;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use postroom_mailbox::BoxError;
use redb::backends::FileBackend;
use redb::{
    BackendError, Database, ReadableTable, StorageBackend, TableDefinition, WriteTransaction,
};

use super::error::Problem;
use crate::sync::lock;

/// The first byte of a blob's key. Tables use others.
const BLOB: u8 = b'b';
/// A scan gives no more records once it has this many bytes.
const SCAN_BYTES: usize = 32 << 10;

type Map<'a> = redb::Table<'a, &'static [u8], &'static [u8]>;

/// A key and its value.
pub(super) type Record = (Vec<u8>, Vec<u8>);

self_cell::self_cell!(
    struct OpenMap {
        owner: WriteTransaction,
        #[not_covariant]
        dependent: Map,
    }
);

pub(crate) struct Disk {
    dir: PathBuf,
    /// Gives the size of its cache.
    cache: Box<dyn Fn() -> usize + Send + Sync>,
    /// The file is made when it is first needed.
    open: Mutex<Option<(OpenMap, Database)>>,
    /// The numbers of blobs that are free to be overwritten, and how many there have been.
    blobs: Mutex<(Vec<u64>, u64)>,
    failure: Mutex<Option<Problem>>,
    /// How many elements are in memory, of the large collections that can page out to it.
    pub(super) resident_elements: AtomicUsize,
}

impl Disk {
    pub(super) fn new(dir: PathBuf, cache: impl Fn() -> usize + Send + Sync + 'static) -> Self {
        let (open, blobs, failure, resident_elements) = Default::default();
        Self { dir, cache: Box::new(cache), open, blobs, failure, resident_elements }
    }

    fn create(&self) -> Result<(OpenMap, Database), BoxError> {
        std::fs::create_dir_all(&self.dir)?;
        let file = Unsynced(FileBackend::new(tempfile::tempfile_in(&self.dir)?));
        let database =
            Database::builder().set_cache_size((self.cache)()).create_with_backend(file)?;
        let map = OpenMap::try_new(database.begin_write()?, |it| {
            it.open_table(TableDefinition::new("state"))
        })?;
        Ok((map, database))
    }

    fn with<R>(&self, work: impl FnOnce(&mut Map<'_>) -> redb::Result<R>) -> Result<R, Problem> {
        let failed = |cause| Problem::Disk { dir: self.dir.clone(), cause };
        let mut open = lock(&self.open);
        let (map, _) = match &mut *open {
            Some(open) => open,
            none => none.insert(self.create().map_err(failed)?),
        };
        map.with_dependent_mut(|_, map| work(map)).map_err(|error| failed(error.into()))
    }

    /// The error for a record that is not as it was written.
    pub(super) fn lost(&self) -> Problem {
        Problem::Disk { dir: self.dir.clone(), cause: "it has lost what was written".into() }
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Problem> {
        self.with(|map| Ok(map.get(key)?.map(|value| value.value().to_vec())))
    }

    /// Returns whether the key was there.
    pub(super) fn put(&self, key: &[u8], value: &[u8]) -> Result<bool, Problem> {
        self.with(|map| Ok(map.insert(key, value)?.is_some()))
    }

    pub(super) fn remove(&self, key: &[u8]) -> Result<(), Problem> {
        self.with(|map| map.remove(key).map(drop))
    }

    /// Up to `most` of the first records whose keys start with `prefix`, and are above `after`.
    pub(super) fn scan(
        &self,
        prefix: &[u8],
        after: &[u8],
        most: usize,
    ) -> Result<Vec<Record>, Problem> {
        let from = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        self.with(|map| {
            let (mut records, mut bytes) = (Vec::new(), 0);
            for record in map.range((from, Bound::Unbounded))?.take(most) {
                let (key, value) = record?;
                if bytes >= SCAN_BYTES || !key.value().starts_with(prefix) {
                    break;
                }
                bytes += value.value().len();
                records.push((key.value().to_vec(), value.value().to_vec()));
            }
            Ok(records)
        })
    }

    /// For a read whose caller cannot return an error, and must not go on without the state. It
    /// unwinds to the executor, which [takes](Self::take_failure) the cause.
    pub(super) fn or_unwind<T>(&self, result: Result<T, Problem>) -> T {
        result.unwrap_or_else(|problem| {
            let message = format!("keyed state {problem}");
            *lock(&self.failure) = Some(problem);
            // Only a real panic says why before it aborts.
            if !cfg!(panic = "unwind") {
                panic!("{message}");
            }
            std::panic::resume_unwind(Box::new(message))
        })
    }

    pub(super) fn take_failure(&self) -> Option<Problem> {
        lock(&self.failure).take()
    }
}

/// Bytes on a disk. Dropping it frees their place without touching the disk.
pub(super) struct Blob {
    disk: Arc<Disk>,
    number: u64,
}

impl Blob {
    pub(super) fn write(disk: &Arc<Disk>, bytes: &[u8]) -> Result<Self, Problem> {
        let number = {
            let (free, count) = &mut *lock(&disk.blobs);
            free.pop().unwrap_or_else(|| std::mem::replace(count, *count + 1))
        };
        let blob = Self { disk: Arc::clone(disk), number };
        disk.put(&blob.key(), bytes).map(|_| blob)
    }

    pub(super) fn read(&self) -> Result<Vec<u8>, Problem> {
        self.disk.get(&self.key())?.ok_or_else(|| self.disk.lost())
    }

    fn key(&self) -> Vec<u8> {
        [&[BLOB][..], &self.number.to_be_bytes()].concat()
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        lock(&self.disk.blobs).0.push(self.number);
    }
}

/// Bytes that wait to be written to a checkpoint.
pub(super) enum Spooled {
    InMemory(Vec<u8>),
    OnDisk(Blob),
}

impl Default for Spooled {
    fn default() -> Self {
        Self::InMemory(Vec::new())
    }
}

impl Spooled {
    pub(super) fn spool(&mut self, disk: &Arc<Disk>) -> Result<(), Problem> {
        if let Self::InMemory(bytes) = self {
            *self = Self::OnDisk(Blob::write(disk, bytes)?);
        }
        Ok(())
    }

    pub(super) fn read(&self) -> Result<Cow<'_, [u8]>, Problem> {
        match self {
            Self::InMemory(bytes) => Ok(bytes.into()),
            Self::OnDisk(blob) => blob.read().map(Cow::Owned),
        }
    }
}

#[derive(Debug)]
struct Unsynced(FileBackend);

impl StorageBackend for Unsynced {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.write(offset, data)
    }
}
