//! The file operations that durability rests on, behind a trait so that a test can make them fail,
//! or forget what was not synced.
//!
//! [`FolderStore`](crate::FolderStore) and `postroom-io`'s file sink use [`Disk`] unless they are
//! given another [`FileSystem`].

use std::any::Any;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// A file that is open for appending.
pub trait File: Write + Send {
    /// Makes its content durable. Its name needs [`FileSystem::sync_dir`] too.
    ///
    /// # Errors
    /// If that may not have happened.
    fn sync(&mut self) -> io::Result<()>;
}

/// Folders of files. A change survives a power cut only once it has been synced.
///
/// A missing file or folder is [`io::ErrorKind::NotFound`].
#[allow(clippy::missing_errors_doc)]
pub trait FileSystem: Send + Sync + 'static {
    /// Durably makes a folder and its parents, unless they exist.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// Locks a folder until the result is dropped or the process dies. Fails with
    /// [`io::ErrorKind::WouldBlock`] if it is locked already.
    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Any + Send>>;

    /// Makes all creating, renaming and removing in a folder durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// The names in a folder, in any order, without those that are not Unicode.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    /// A file's length in bytes.
    fn size(&self, file: &Path) -> io::Result<u64>;

    /// Reads `length` bytes from `offset`, or as many as the file has.
    fn read(&self, file: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>>;

    /// Opens a file to append to its first `keep` bytes, cutting off the rest. With `keep` zero,
    /// the file is made if it is missing.
    fn append(&self, file: &Path, keep: u64) -> io::Result<Box<dyn File>>;

    /// Renames a file within its folder in one step, replacing any of the new name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, file: &Path) -> io::Result<()>;
}

/// The operating system's files.
#[derive(Debug, Clone, Copy, Default)]
pub struct Disk;

impl File for fs::File {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

struct Lock(fs::File);

impl Drop for Lock {
    /// Closing alone would leave it locked while a child being spawned shares the descriptor.
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}

impl FileSystem for Disk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
        fs::create_dir_all(&dir)?;
        let mut parents = dir.ancestors().skip(1);
        if missing == 0 {
            // Whoever made it may not have synced its parent, which may not be ours to sync either.
            drop(parents.next().map(|parent| self.sync_dir(parent)));
        }
        parents.take(missing).try_for_each(|parent| self.sync_dir(parent))
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Any + Send>> {
        // Only Unix can open a folder, and so needs no extra file in it.
        let file =
            if cfg!(unix) { fs::File::open(dir) } else { fs::File::create(dir.join(".lock")) }?;
        file.try_lock()?;
        Ok(Box::new(Lock(file)))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        if cfg!(unix) { fs::File::open(dir)?.sync_all() } else { Ok(()) }
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let names = fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
        names.filter_map(Result::transpose).collect()
    }

    fn size(&self, file: &Path) -> io::Result<u64> {
        Ok(fs::metadata(file)?.len())
    }

    fn read(&self, file: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut file = fs::File::open(file)?;
        // Both numbers may come from a damaged file, so its real size bounds them.
        let size = file.metadata()?.len();
        let start = file.seek(SeekFrom::Start(offset.min(size)))?;
        let length = length.min(size - start);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn append(&self, file: &Path, keep: u64) -> io::Result<Box<dyn File>> {
        let mut file =
            OpenOptions::new().write(true).create(keep == 0).truncate(false).open(file)?;
        file.set_len(keep)?;
        file.seek(SeekFrom::Start(keep))?;
        Ok(Box::new(file))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }
}
