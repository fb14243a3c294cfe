//! The output folder: its lock, and the names in it.
//!
//! Invariant: a committed file is never opened, replaced or removed.
//!
//! The lock may not reach a run on another machine, which can wake at any point after it was replaced.
//! So a run writes only to files that it has made, and removes only those that were there before it began.

use std::any::Any;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use postroom::Share;
use postroom::fs::{Disk, File, FileSystem};

use super::{PartFile, WriteError, WriteErrorKind, name};

const COPIED_AT_ONCE: u64 = 1 << 20;

pub(super) struct Folder {
    pub(super) file_system: Box<dyn FileSystem>,
    pub(super) allow_missing: bool,
    dir: PathBuf,
    /// The names of the levels of partitions, outermost first.
    pub(super) levels: Vec<String>,
    /// The folders in which a name may have changed since the last sync.
    changed: BTreeSet<PathBuf>,
}

impl Folder {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self {
            file_system: Box::new(Disk),
            allow_missing: false,
            dir,
            levels: Vec::new(),
            changed: BTreeSet::new(),
        }
    }

    /// Makes the folder if it is missing. The first task of a group gets its lock.
    pub(super) fn lock(&self, share: Share) -> Result<Option<Box<dyn Any + Send>>, WriteError> {
        let Self { file_system, dir, .. } = self;
        file_system.create_dir(dir).map_err(WriteError::io("make the folder", dir))?;
        if share.index() > 0 {
            return Ok(None);
        }
        file_system.lock_dir(dir).map(Some).map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => WriteError::new(dir, WriteErrorKind::Locked),
            _ => WriteError::io("lock the folder", dir)(cause),
        })
    }

    /// Whether the file system takes names that differ only in letter case for the same.
    pub(super) fn ignores_case(&self, share: Share) -> Result<bool, WriteError> {
        let name = format!(".case-{}", share.index());
        let path = self.dir.join(&name);
        self.file_system.append(&path, 0).map_err(WriteError::io("open the file", &path))?;
        let is_found = self.size(&self.dir.join(name.to_uppercase()))?.is_some();
        self.file_system.remove(&path).map_err(WriteError::io("remove the file", &path))?;
        Ok(is_found)
    }

    /// Makes one level at a time, since another task may have made an outer one and not yet synced it.
    pub(super) fn make_partition(&self, partition: &str) -> Result<(), WriteError> {
        partition.match_indices('/').try_for_each(|(end, _)| {
            let dir = self.dir.join(&partition[..end]);
            self.file_system.create_dir(&dir).map_err(WriteError::io("make the folder", &dir))
        })
    }

    /// The committed part with the highest sequence number.
    pub(super) fn last_committed(&self) -> Result<Option<(u64, PathBuf)>, WriteError> {
        let mut last = None;
        self.visit("", &self.levels, &mut |name| {
            last = last.take().max(name::parse(&name).map(|(sequence, _)| (sequence, name)));
        })?;
        Ok(last.map(|(sequence, name)| (sequence, self.dir.join(name))))
    }

    /// Opens an unfinished part at its length, cutting off the rest. An empty one is created.
    pub(super) fn open(&mut self, part: &PartFile) -> Result<Box<dyn File>, WriteError> {
        if part.length == 0 {
            self.note_change(&part.name);
        }
        let path = self.unfinished(part);
        self.file_system.append(&path, part.length).map_err(WriteError::io("open the file", &path))
    }

    /// Copies an unfinished part, up to its length, to a new file. That is not yet synced.
    pub(super) fn copy(&mut self, part: &PartFile, copy: String) -> Result<PartFile, WriteError> {
        let mut new = PartFile { length: 0, ..part.clone() };
        new.copies.push(copy);
        let (mut file, from, to) = (self.open(&new)?, self.unfinished(part), self.unfinished(&new));
        while new.length < part.length {
            let length = COPIED_AT_ONCE.min(part.length - new.length);
            let bytes = self.file_system.read(&from, new.length, length);
            let bytes = bytes.map_err(WriteError::io("read the file", &from))?;
            if bytes.is_empty() {
                return Err(self.resized(part, new.length));
            }
            let written = file.write_all(&bytes).and_then(|()| file.flush());
            written.map_err(WriteError::io("write the file", &to))?;
            new.length += bytes.len() as u64;
        }
        Ok(new)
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
        self.note_change(&part.name);
        match self.unfinished_size(part)? {
            None => {}
            Some(found) if found != part.length => return Err(self.resized(part, found)),
            Some(_) => {
                let (from, to) = (self.unfinished(part), self.dir.join(&part.name));
                self.file_system
                    .rename(&from, &to)
                    .map_err(WriteError::io("commit the file", &to))?;
            }
        }
        part.superseded().try_for_each(|name| self.remove(&name))
    }

    /// The names of the unfinished parts of the tasks that are dealt to `share`.
    pub(super) fn list_unfinished(&self, share: Share) -> Result<BTreeSet<String>, WriteError> {
        let mut names = BTreeSet::new();
        self.visit("", &self.levels, &mut |name| {
            if name::maker_of(&name).is_some_and(|task| share.is_dealt(task)) {
                names.insert(name);
            }
        })?;
        Ok(names)
    }

    /// Removes an unfinished part, unless it has gone already.
    pub(super) fn remove(&mut self, name: &str) -> Result<(), WriteError> {
        let path = self.dir.join(name);
        match self.file_system.remove(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            removed => removed.map_err(WriteError::io("remove the file", &path))?,
        }
        self.note_change(name);
        Ok(())
    }

    /// Makes the names in the folder durable.
    pub(super) fn sync(&mut self) -> Result<(), WriteError> {
        while let Some(dir) = self.changed.pop_first() {
            match self.file_system.sync_dir(&dir) {
                // A reader has taken a whole partition away.
                Err(cause) if cause.kind() == ErrorKind::NotFound && self.allow_missing => {}
                synced => synced.map_err(WriteError::io("sync the folder", &dir))?,
            }
        }
        Ok(())
    }

    fn note_change(&mut self, name: &str) {
        self.changed.insert(self.dir_of(name::split(name).0));
    }

    fn dir_of(&self, partition: &str) -> PathBuf {
        partition.split_terminator('/').fold(self.dir.clone(), |dir, level| dir.join(level))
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

    pub(super) fn unfinished(&self, part: &PartFile) -> PathBuf {
        self.dir.join(part.unfinished())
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

    /// Gives `each` the names in a partition and in the `levels` below it. Other folders may be
    /// another sink's.
    fn visit(
        &self,
        partition: &str,
        levels: &[String],
        each: &mut dyn FnMut(String),
    ) -> Result<(), WriteError> {
        let dir = self.dir_of(partition);
        let names = match self.file_system.list(&dir) {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(());
            }
            names => names.map_err(WriteError::io("list the folder", &dir))?,
        };
        for name in names {
            match (name.split_once('='), levels) {
                (Some((key, _)), [level, inner @ ..]) if key == level => {
                    self.visit(&format!("{partition}{name}/"), inner, each)?;
                }
                _ => each(format!("{partition}{name}")),
            }
        }
        Ok(())
    }
}
