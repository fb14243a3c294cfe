//! Checkpoints in a folder.

use std::any::Any;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use super::{CheckpointStore, StoreWriter};
use crate::fs::{Disk, File, FileSystem};

/// The start of the name of a file that is not finished.
const UNFINISHED: &str = ".unfinished-";

/// Keeps checkpoints in a folder, which is made if it is missing.
///
/// A lock refuses a second task while one uses it. Where that lock does not hold, as between some
/// machines that share a folder, the second takes over and the first is
/// [fenced](crate::CheckpointError::Fenced).
#[derive(derive_more::Debug)]
#[debug("FolderStore({:?})", self.dir)]
pub struct FolderStore {
    fs: Arc<dyn FileSystem>,
    dir: PathBuf,
    takes_lock: bool,
    lock: Option<Box<dyn Any + Send>>,
}

impl FolderStore {
    /// A store in `dir`. Nothing is touched until it is used.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { fs: Arc::new(Disk), dir: dir.into(), takes_lock: true, lock: None }
    }

    /// Takes no lock, and so always takes over. That suits a folder whose owner something else
    /// chooses, since a process that has frozen would keep its lock.
    #[must_use]
    pub fn without_lock(self) -> Self {
        Self { takes_lock: false, ..self }
    }

    /// Uses another file system than the [`Disk`].
    #[must_use]
    pub fn on(self, file_system: impl FileSystem) -> Self {
        Self { fs: Arc::new(file_system), ..self }
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match self.fs.remove(&self.dir.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

impl CheckpointStore for FolderStore {
    fn location(&self) -> String {
        self.dir.display().to_string()
    }

    fn lock(&mut self) -> io::Result<()> {
        self.fs.create_dir(&self.dir)?;
        if self.lock.is_none() {
            let lock = if self.takes_lock { self.fs.lock_dir(&self.dir)? } else { Box::new(()) };
            // Not at a restart, when they could be a successor's.
            for name in self.fs.list(&self.dir)?.iter().filter(|it| it.starts_with(UNFINISHED)) {
                self.remove(name)?;
            }
            self.lock = Some(lock);
        }
        // A process that died may have left a manifest that is visible but not yet durable.
        self.fs.sync_dir(&self.dir)
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        let mut names = self.fs.list(&self.dir)?;
        names.retain(|name| !name.starts_with('.'));
        Ok(names)
    }

    fn read(&mut self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.fs.read(&self.dir.join(name), offset, length)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn StoreWriter>> {
        let path = self.dir.join(format!("{UNFINISHED}{name}"));
        let file = self.fs.append(&path, 0)?;
        let (fs, dir) = (Arc::clone(&self.fs), self.dir.clone());
        Ok(Box::new(Unfinished { fs, file, target: dir.join(name), dir, path: Some(path) }))
    }

    fn delete(&mut self, name: &str) -> io::Result<()> {
        self.remove(name).and_then(|()| self.fs.sync_dir(&self.dir))
    }
}

struct Unfinished {
    fs: Arc<dyn FileSystem>,
    file: Box<dyn File>,
    dir: PathBuf,
    /// The temporary name, until the file is renamed to `target`.
    path: Option<PathBuf>,
    target: PathBuf,
}

impl Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl StoreWriter for Unfinished {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.file.sync()?;
        self.path.iter().try_for_each(|path| self.fs.rename(path, &self.target))?;
        self.path = None;
        self.fs.sync_dir(&self.dir)
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // If this fails, the next writer to lock the folder removes it.
        self.path.iter().for_each(|path| drop(self.fs.remove(path)));
    }
}
