//! The file operations of a running sink, on whichever thread does them.

use std::collections::HashMap;
use std::path::PathBuf;

use postroom::fs::File;

use crate::sink::folder::Folder;
use crate::sink::{PartFile, WriteError, name};

/// Stands for a part from its opening to its closing.
pub(in crate::sink) type FileId = u64;

pub(super) enum Operation {
    Open { file: FileId, part: PartFile, stays_open: bool },
    Write { file: FileId, bytes: Vec<u8>, syncs: bool },
    Close(FileId),
    SyncFolder,
    Commit(PartFile),
}

impl Operation {
    /// About how much memory it holds. It is never zero.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Write { bytes, .. } => size_of::<Self>() + bytes.capacity(),
            Self::Open { part, .. } | Self::Commit(part) => size_of::<Self>() + part.name.len(),
            Self::Close(_) | Self::SyncFolder => size_of::<Self>(),
        }
    }
}

pub(super) enum Done {
    /// Hands back the buffer, empty.
    Wrote(Vec<u8>),
    /// A commit has failed, but may yet work.
    Refused(WriteError),
    Other,
}

pub(super) struct Worker {
    pub(super) folder: Folder,
    files: HashMap<FileId, Unfinished>,
}

struct Unfinished {
    part: PartFile,
    path: PathBuf,
    /// If there is none, it is opened for each write.
    file: Option<Box<dyn File>>,
}

impl Worker {
    pub(super) fn new(folder: Folder) -> Self {
        Self { folder, files: HashMap::new() }
    }

    pub(super) fn run(&mut self, operation: Operation) -> Result<Done, WriteError> {
        match operation {
            Operation::Open { file, part, stays_open } => self.open(file, part, stays_open)?,
            Operation::Write { file, mut bytes, syncs } => {
                self.write(file, &bytes, syncs)?;
                bytes.clear();
                return Ok(Done::Wrote(bytes));
            }
            Operation::Close(file) => drop(self.files.remove(&file)),
            Operation::SyncFolder => self.folder.sync()?,
            Operation::Commit(part) => {
                match self.folder.publish(&part) {
                    Err(error) if error.is_transient() => return Ok(Done::Refused(error)),
                    published => published?,
                }
                // Never retried: a sync that failed may drop the changes, and then succeed the next time.
                self.folder.sync()?;
            }
        }
        Ok(Done::Other)
    }

    fn open(&mut self, id: FileId, part: PartFile, stays_open: bool) -> Result<(), WriteError> {
        if part.length == 0 {
            self.folder.make_partition(name::split(&part.name).0)?;
        }
        let file = Some(self.folder.open(&part)?).filter(|_| stays_open);
        self.files.insert(id, Unfinished { path: self.folder.unfinished(&part), part, file });
        Ok(())
    }

    fn write(&mut self, id: FileId, bytes: &[u8], syncs: bool) -> Result<(), WriteError> {
        let Unfinished { part, path, file } = self.files.get_mut(&id).expect("the part is open");
        let error = |action| WriteError::io(action, path);
        let file = match file {
            Some(file) => file,
            None => &mut self.folder.open(part)?,
        };
        file.write_all(bytes).and_then(|()| file.flush()).map_err(error("write the file"))?;
        part.length += bytes.len() as u64;
        if syncs { file.sync().map_err(error("sync the file")) } else { Ok(()) }
    }
}
