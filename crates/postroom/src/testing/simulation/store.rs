//! A store in memory whose calls fail when it is told to.

use std::io::{self, Write};

use super::faults::{ActiveFaults, INJECTED, Shared, take_one};
use crate::checkpoint::{CheckpointStore, MemoryStore, StoreWriter};
use crate::sync::lock;

pub(super) struct Unreliable<S>(pub(super) S, pub(super) Shared<ActiveFaults>);

/// Makes a call, or fails it. As in a real store, a call that fails may still take effect.
fn attempt<T>(
    faults: &Shared<ActiveFaults>,
    call: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let (fails, takes_effect) = {
        let ActiveFaults { rng, store_calls_to_fail: left, .. } = &mut *lock(faults);
        (*left > 0 && rng.u8(..4) == 0 && take_one(left), rng.bool())
    };
    if !fails {
        return call();
    }
    drop(takes_effect.then(call));
    Err(io::Error::other(INJECTED))
}

impl CheckpointStore for Unreliable<MemoryStore> {
    fn location(&self) -> String {
        self.0.location()
    }

    fn lock(&mut self) -> io::Result<()> {
        self.0.lock()
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        attempt(&self.1, || self.0.list())
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        attempt(&self.1, || self.0.read(name, offset, length))
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        Ok(Box::new(Unreliable(attempt(&self.1, || self.0.create(name))?, self.1.clone())))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        attempt(&self.1, || self.0.delete(name))
    }
}

impl Write for Unreliable<Box<dyn StoreWriter>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        attempt(&self.1, || self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl StoreWriter for Unreliable<Box<dyn StoreWriter>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let Self(file, faults) = *self;
        attempt(&faults, || file.finish())
    }
}
