//! Checkpoints in memory.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{CheckpointStore, StoreWriter};
use crate::checkpoint::format::slice_within;
use crate::sync::lock;

#[derive(Default)]
struct Shared {
    files: BTreeMap<String, Vec<u8>>,
    locked: bool,
}

/// Keeps checkpoints in memory, for tests and for restarts within one process.
///
/// Clones share the files: keep one, and give another to each task in turn.
#[derive(derive_more::Debug, Default)]
#[debug("MemoryStore({:?})", self.shared().files.keys())]
pub struct MemoryStore {
    shared: Arc<Mutex<Shared>>,
    holds_lock: bool,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }
}

impl CheckpointStore for MemoryStore {
    fn location(&self) -> String {
        "memory".to_owned()
    }

    fn lock(&mut self) -> io::Result<()> {
        let was_locked = std::mem::replace(&mut self.shared().locked, true);
        self.holds_lock |= !was_locked;
        if self.holds_lock { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        Ok(self.shared().files.keys().cloned().collect())
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let shared = self.shared();
        let file = shared.files.get(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(slice_within(file, offset, length).to_vec())
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        Ok(Box::new(Unfinished { store: self.clone(), name: name.to_owned(), bytes: Vec::new() }))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.shared().files.remove(name);
        Ok(())
    }
}

impl Clone for MemoryStore {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), holds_lock: false }
    }
}

impl Drop for MemoryStore {
    fn drop(&mut self) {
        self.shared().locked &= !self.holds_lock;
    }
}

struct Unfinished {
    store: MemoryStore,
    name: String,
    bytes: Vec<u8>,
}

impl Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StoreWriter for Unfinished {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.store.shared().files.insert(self.name, self.bytes);
        Ok(())
    }
}
