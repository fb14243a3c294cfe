//! The output folder: its lock, and the names in it.
//!
//! Invariant: a committed file is never opened, replaced or removed.

use std::any::Any;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use postroom::Share;
use postroom::fs::{Disk, File, FileSystem};

use super::{PartFile, WriteError, WriteErrorKind, name};

pub(super) struct Folder {
    pub(super) file_system: Box<dyn FileSystem>,
    pub(super) allow_missing: bool,
    dir: PathBuf,
    lock: Option<Box<dyn Any + Send>>,
    /// Whether a name may have changed since the last sync.
    changed: bool,
}

impl Folder {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self { file_system: Box::new(Disk), allow_missing: false, dir, lock: None, changed: false }
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes the folder if it is missing. The first task of a group locks it for them all.
    pub(super) fn lock(&mut self, share: Share) -> Result<(), WriteError> {
        let Self { file_system, dir, .. } = self;
        file_system.create_dir(dir).map_err(WriteError::io("make the folder", dir))?;
        if share.index() > 0 {
            return Ok(());
        }
        self.lock = Some(file_system.lock_dir(dir).map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => WriteError::new(dir, WriteErrorKind::Locked),
            _ => WriteError::io("lock the folder", dir)(cause),
        })?);
        Ok(())
    }

    pub(super) fn unlock(&mut self) {
        self.lock = None;
    }

    /// The committed part with the highest sequence number.
    pub(super) fn last_committed(&self) -> Result<Option<(u64, PathBuf)>, WriteError> {
        let parts = self.list()?.into_iter();
        let last = parts.filter_map(|name| Some((name::parse(&name)?.0, name))).max();
        Ok(last.map(|(sequence, name)| (sequence, self.dir.join(name))))
    }

    /// Opens an unfinished part at its length, cutting off the rest. An empty one is created.
    pub(super) fn open(&mut self, part: &PartFile) -> Result<(Box<dyn File>, PathBuf), WriteError> {
        self.changed |= part.length == 0;
        let path = self.unfinished(part);
        let file = self.file_system.append(&path, part.length);
        Ok((file.map_err(WriteError::io("open the file", &path))?, path))
    }

    /// Whether a part that was unfinished at a checkpoint still is, with all that it had then.
    pub(super) fn can_resume(&self, part: &PartFile) -> Result<bool, WriteError> {
        match self.unfinished_size(part)? {
            Some(found) if found < part.length => Err(self.resized(part, found)),
            size => Ok(size.is_some()),
        }
    }

    /// Gives a part its committed name, unless it has it already. A [sync](Self::sync) must follow.
    pub(super) fn publish(&mut self, part: &PartFile) -> Result<(), WriteError> {
        // Even if there is nothing to rename: the run that renamed it may have died before syncing.
        self.changed = true;
        match self.unfinished_size(part)? {
            None => Ok(()),
            Some(found) if found != part.length => Err(self.resized(part, found)),
            Some(_) => {
                let (from, to) = (self.unfinished(part), self.dir.join(&part.name));
                self.file_system.rename(&from, &to).map_err(WriteError::io("commit the file", &to))
            }
        }
    }

    /// Removes the unfinished parts of the tasks that are dealt to `share`, all but `keep`.
    pub(super) fn remove_unfinished(
        &mut self,
        share: Share,
        keep: Option<&PartFile>,
    ) -> Result<(), WriteError> {
        for name in self.list()? {
            if let Some((target, task)) = name::target_of(&name)
                && share.is_dealt(task)
                && keep.is_none_or(|keep| keep.name != target)
            {
                let path = self.dir.join(name);
                self.changed = true;
                self.file_system.remove(&path).map_err(WriteError::io("remove the file", &path))?;
            }
        }
        self.sync()
    }

    /// Makes the names in the folder durable.
    pub(super) fn sync(&mut self) -> Result<(), WriteError> {
        if self.changed {
            let synced = self.file_system.sync_dir(&self.dir);
            synced.map_err(WriteError::io("sync the folder", &self.dir))?;
            self.changed = false;
        }
        Ok(())
    }

    /// The size of a part's file, or `None` if it was committed already or may be missing.
    fn unfinished_size(&self, part: &PartFile) -> Result<Option<u64>, WriteError> {
        let committed = self.dir.join(&part.name);
        if self.size(&committed)?.is_some() {
            return Ok(None);
        }
        match self.size(&self.unfinished(part))? {
            None if !self.allow_missing => {
                Err(WriteError::new(&committed, WriteErrorKind::Missing))
            }
            size => Ok(size),
        }
    }

    fn unfinished(&self, part: &PartFile) -> PathBuf {
        self.dir.join(name::unfinished(&part.name))
    }

    fn resized(&self, part: &PartFile, found: u64) -> WriteError {
        let kind = WriteErrorKind::Resized { saved: part.length, found };
        WriteError::new(&self.unfinished(part), kind)
    }

    fn size(&self, path: &Path) -> Result<Option<u64>, WriteError> {
        match self.file_system.size(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            size => size.map(Some).map_err(WriteError::io("look for the file", path)),
        }
    }

    fn list(&self) -> Result<Vec<String>, WriteError> {
        self.file_system.list(&self.dir).map_err(WriteError::io("list the folder", &self.dir))
    }
}
