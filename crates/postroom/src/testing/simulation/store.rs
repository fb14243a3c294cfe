//! A store in memory whose calls fail when it is told to.

use std::io::{self, Write};

use super::world::{INJECTED, Shared, World, take_one};
use crate::checkpoint::{CheckpointStore, MemoryStore, StoreWriter};

pub(super) struct Unreliable<S>(pub(super) S, pub(super) Shared<World>);

/// A call that fails may have taken effect.
fn attempt<T>(world: &Shared<World>, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let (fails, takes_effect) = {
        let World { rng, store_calls_to_fail: left, .. } = &mut *world.lock();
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
        let Self(file, world) = *self;
        attempt(&world, || file.finish())
    }
}
