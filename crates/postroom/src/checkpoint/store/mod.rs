//! Where checkpoints are kept, and how their files get there and back.

mod commit;
mod error;
mod export;
mod fence;
mod folder;
mod history;
mod marks;
mod memory;
mod merging;
mod open;
mod remote_parts;
mod restore_point;
mod retention;
mod standalone;
mod storage;

use std::io::{self, Write};

pub use commit::Committer;
pub use error::CheckpointError;
pub(super) use error::Location;
pub use folder::FolderStore;
pub use memory::MemoryStore;
pub use open::RestoreFrom;
pub use restore_point::RestorePoint;
pub(crate) use storage::Storage;

/// A flat set of named files, each of which appears whole or not at all.
///
/// A task calls its store from one thread of its own, so a store may block. An error, a panic or a
/// call that outlasts the [timeout](crate::Checkpoints::timeout) fails the checkpoint.
///
/// This one wraps another store, and puts a prefix on the name of every file:
///
/// ```
/// use std::io::Result;
/// use postroom::{CheckpointStore, StoreWriter};
///
/// struct Prefixed<S>(String, S);
///
/// impl<S: CheckpointStore> CheckpointStore for Prefixed<S> {
///     fn location(&self) -> String { format!("{}/{}", self.1.location(), self.0) }
///     fn lock(&mut self) -> Result<()> { self.1.lock() }
///     fn list(&mut self) -> Result<Vec<String>> {
///         Ok(self.1.list()?.iter().filter_map(|it| Some(it.strip_prefix(&self.0)?.into())).collect())
///     }
///     fn read(&mut self, name: &str, offset: u64, length: u64) -> Result<Vec<u8>> {
///         self.1.read(&(self.0.clone() + name), offset, length)
///     }
///     fn create(&mut self, name: &str) -> Result<Box<dyn StoreWriter>> {
///         self.1.create(&(self.0.clone() + name))
///     }
///     fn delete(&mut self, name: &str) -> Result<()> { self.1.delete(&(self.0.clone() + name)) }
/// }
/// ```
#[allow(clippy::missing_errors_doc)]
pub trait CheckpointStore: Send + 'static {
    /// Where the files are, for messages.
    fn location(&self) -> String;

    /// Readies the store for writing, and makes every file that it lists durable. It comes before
    /// any change, and again each time that a job restarts. A reader never calls it, and nor does a
    /// [`PartStore`](crate::host::PartStore).
    ///
    /// A store that knows of another live writer may refuse with [`io::ErrorKind::WouldBlock`].
    /// Otherwise this writer takes over, and the other is [fenced](CheckpointError::Fenced).
    fn lock(&mut self) -> io::Result<()>;

    /// The names of the finished files, in any order. Fencing rests on this: it must show every
    /// finish and deletion that returned before the call, in any process.
    fn list(&mut self) -> io::Result<Vec<String>>;

    /// Reads `length` bytes from `offset`, or as many as the file has. The numbers may come from a
    /// damaged file, so allocate no more than is really there. A missing file is
    /// [`io::ErrorKind::NotFound`].
    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>>;

    /// Like [`read`](Self::read), for each of several offsets and lengths. A store that is slow to
    /// answer should ask for them together.
    fn read_ranges(&mut self, name: &str, ranges: &[(u64, u64)]) -> io::Result<Vec<Vec<u8>>> {
        ranges.iter().map(|&(offset, length)| self.read(name, offset, length)).collect()
    }

    /// Starts a file. Nobody sees it until it is [finished](StoreWriter::finish). Several may be
    /// open at once.
    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>>;

    /// Durably deletes a file. One that is missing is no error.
    fn delete(&mut self, name: &str) -> io::Result<()>;
}

/// A file being written to a [`CheckpointStore`]. Dropping it discards what was written.
pub trait StoreWriter: Write + Send {
    /// Makes the file durable, and then visible in one step, replacing any of its name.
    ///
    /// # Errors
    /// If that may not have happened. The file may still be there, but then it is whole.
    fn finish(self: Box<Self>) -> io::Result<()>;
}
