//! A file system in memory, any of whose operations can fail, hang or be a process's last.

mod contents;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, Thread};

use contents::Contents;
pub use contents::Loss;
use postroom::fs::{File, FileSystem};

use crate::{Fault, PATIENCE};

/// What a [`Trap`] does to an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    /// It fails.
    Error(ErrorKind),
    /// It panics with `boom`.
    Panic,
    /// It blocks until the disk is [released](ModelDisk::release).
    Hang,
    /// The process dies: nothing that it does afterwards has any effect.
    Death,
}

/// Picks the one operation that meets with a mishap.
#[derive(Debug, Clone, Copy)]
pub struct Trap {
    /// The name of a method of [`FileSystem`] or [`File`], or empty for any.
    pub operation: &'static str,
    /// A part of the path.
    pub path: &'static str,
    /// How many such operations pass first.
    pub skip: usize,
    /// Whether the operation takes effect all the same.
    pub takes_effect: bool,
    /// What happens.
    pub mishap: Mishap,
}

impl Trap {
    /// A trap for the next such operation, before it takes effect.
    pub fn new(operation: &'static str, path: &'static str, mishap: Mishap) -> Self {
        Self { operation, path, skip: 0, takes_effect: false, mishap }
    }

    fn springs(&mut self, operation: &str, path: &Path) -> bool {
        ["", operation].contains(&self.operation)
            && path.to_str().unwrap().contains(self.path)
            && self.skip.checked_sub(1).map(|left| self.skip = left).is_none()
    }
}

#[derive(Debug, Default)]
struct State {
    contents: Contents,
    /// The only one that is alive.
    process: u64,
    locked: BTreeSet<PathBuf>,
    /// With the thread to unpark when it springs.
    trap: Option<(Trap, Thread)>,
    sprung: Option<String>,
    hanging: bool,
}

/// One process's view of a disk. Clones are of the same process.
#[derive(Debug, Clone, Default)]
pub struct ModelDisk {
    shared: Arc<(Mutex<State>, Condvar)>,
    process: u64,
}

impl ModelDisk {
    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    /// Kills the process that is alive, and returns the view of a new one.
    pub fn restart(&self) -> Self {
        let mut state = self.state();
        (state.process, state.hanging) = (state.process + 1, false);
        state.locked.clear();
        self.shared.1.notify_all();
        Self { shared: Arc::clone(&self.shared), process: state.process }
    }

    /// Kills the process, and forgets what was not synced.
    pub fn cut_power(&self, loss: Loss) {
        self.restart().state().contents.cut_power(loss);
    }

    /// Replaces the trap. This thread is unparked when it springs.
    pub fn set_trap(&self, trap: impl Into<Option<Trap>>) {
        let mut state = self.state();
        (state.trap, state.sprung) = (trap.into().map(|trap| (trap, thread::current())), None);
    }

    /// The operation and path that sprang the trap, if any has.
    pub fn sprung(&self) -> Option<String> {
        self.state().sprung.clone()
    }

    /// Lets a hanging operation go on.
    pub fn release(&self) {
        self.state().hanging = false;
        self.shared.1.notify_all();
    }

    /// The files in a folder, by name.
    pub fn files(&self, dir: &str) -> BTreeMap<String, Vec<u8>> {
        let (contents, dir) = (&self.state().contents, Path::new(dir));
        let read = |name: String| (name.clone(), contents.bytes(&dir.join(name)).unwrap().to_vec());
        contents.list(dir).into_iter().map(read).collect()
    }

    fn operate<T>(
        &self,
        operation: &str,
        path: &Path,
        work: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        let (mut state, dead) = (self.state(), || io::Error::other("the process has died"));
        if state.process != self.process {
            return Err(dead());
        }
        let Some((trap, waiter)) = state.trap.take_if(|(trap, _)| trap.springs(operation, path))
        else {
            return work(&mut state);
        };
        state.sprung = Some(format!("{operation} {}", path.display()));
        waiter.unpark();
        if trap.mishap == Mishap::Hang {
            state.hanging = true;
            state = self.shared.1.wait_timeout_while(state, PATIENCE, |it| it.hanging).unwrap().0;
            return if state.process == self.process { work(&mut state) } else { Err(dead()) };
        }
        if trap.takes_effect {
            drop(work(&mut state));
        }
        state.process += u64::from(trap.mishap == Mishap::Death);
        drop(state);
        match trap.mishap {
            Mishap::Error(kind) => Err(kind.into()),
            Mishap::Panic => Fault::Panic.strike().map_err(io::Error::other),
            _ => Err(dead()),
        }
    }
}

impl FileSystem for ModelDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.operate("create_dir", dir, |it| Ok(_ = it.contents.dirs.insert(dir.into())))
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Any + Send>> {
        self.operate("lock_dir", dir, |it| it.contents.check_dir(dir))?;
        if !self.state().locked.insert(dir.into()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Lock(self.clone(), dir.into())))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.operate("sync_dir", dir, |it| {
            it.contents.check_dir(dir).map(|()| it.contents.sync_dir(dir))
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.operate("list", dir, |it| it.contents.check_dir(dir).map(|()| it.contents.list(dir)))
    }

    fn size(&self, file: &Path) -> io::Result<u64> {
        self.operate("size", file, |it| Ok(it.contents.bytes(file)?.len() as u64))
    }

    fn read(&self, file: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.operate("read", file, |it| {
            let rest = it.contents.bytes(file)?.get(offset as usize..).unwrap_or_default();
            Ok(rest[..rest.len().min(length as usize)].to_vec())
        })
    }

    fn append(&self, file: &Path, keep: u64) -> io::Result<Box<dyn File>> {
        let inode = self.operate("append", file, |State { contents, .. }| {
            let inode = match contents.find(file) {
                Err(_) if keep == 0 => contents.create(file)?,
                found => found?,
            };
            contents.inodes[inode].bytes.resize(keep as usize, 0);
            Ok(inode)
        })?;
        Ok(Box::new(OpenFile { disk: self.clone(), path: file.into(), inode }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate("rename", to, |State { contents, .. }| {
            let inode = contents.find(from)?;
            contents.change(vec![(from.into(), None), (to.into(), Some(inode))]);
            Ok(())
        })
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        self.operate("remove", file, |State { contents, .. }| {
            contents.find(file).map(|_| contents.change(vec![(file.into(), None)]))
        })
    }
}

struct Lock(ModelDisk, PathBuf);

impl Drop for Lock {
    fn drop(&mut self) {
        let mut state = self.0.state();
        if state.process == self.0.process {
            state.locked.remove(&self.1);
        }
    }
}

struct OpenFile {
    disk: ModelDisk,
    path: PathBuf,
    inode: usize,
}

impl Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.disk
            .operate("write", &self.path, |it| it.contents.inodes[self.inode].bytes.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl File for OpenFile {
    fn sync(&mut self) -> io::Result<()> {
        self.disk.operate("sync", &self.path, |it| {
            let inode = &mut it.contents.inodes[self.inode];
            inode.synced.clone_from(&inode.bytes);
            Ok(())
        })
    }
}
