//! Files as a process sees them, and as they would be after a power cut.
//!
//! Only syncing promises anything: of the rest, any subset of the changes to folders may survive,
//! and any prefix of what was written to a file.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// How much a power cut forgets of what was not synced.
#[derive(Debug, Clone, Copy)]
pub enum Loss {
    /// All of it.
    All,
    /// A part that this seed chooses.
    Seeded(u64),
}

impl Loss {
    /// How many of the `count` unsynced parts of `what` survive.
    fn kept(self, what: impl Hash, count: usize) -> usize {
        let Self::Seeded(seed) = self else { return 0 };
        let mut hasher = DefaultHasher::new();
        (seed, what).hash(&mut hasher);
        hasher.finish() as usize % (count + 1)
    }
}

#[derive(Debug, Default)]
pub(super) struct Inode {
    pub(super) bytes: Vec<u8>,
    pub(super) synced: Vec<u8>,
}

type Names = BTreeMap<PathBuf, usize>;

/// One atomic change to a folder: each name, and the inode that it now has.
type Change = Vec<(PathBuf, Option<usize>)>;

fn apply(change: Change, names: &mut Names) {
    for (path, inode) in change {
        match inode {
            Some(inode) => names.insert(path, inode),
            None => names.remove(&path),
        };
    }
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) dirs: BTreeSet<PathBuf>,
    pub(super) inodes: Vec<Inode>,
    names: Names,
    synced_names: Names,
    unsynced: Vec<Change>,
}

impl Contents {
    pub(super) fn find(&self, file: &Path) -> io::Result<usize> {
        Ok(*self.names.get(file).ok_or(ErrorKind::NotFound)?)
    }

    pub(super) fn bytes(&self, file: &Path) -> io::Result<&[u8]> {
        Ok(&self.inodes[self.find(file)?].bytes)
    }

    pub(super) fn check_dir(&self, dir: &Path) -> io::Result<()> {
        Ok(self.dirs.get(dir).map(drop).ok_or(ErrorKind::NotFound)?)
    }

    pub(super) fn list(&self, dir: &Path) -> Vec<String> {
        let files = self.names.keys().filter(|file| file.parent() == Some(dir));
        files.map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()).collect()
    }

    pub(super) fn create(&mut self, file: &Path) -> io::Result<usize> {
        self.check_dir(file.parent().unwrap())?;
        let inode = self.inodes.len();
        self.inodes.push(Inode::default());
        self.change(vec![(file.into(), Some(inode))]);
        Ok(inode)
    }

    pub(super) fn change(&mut self, change: Change) {
        apply(change.clone(), &mut self.names);
        self.unsynced.push(change);
    }

    pub(super) fn sync_dir(&mut self, dir: &Path) {
        let changes = self.unsynced.extract_if(.., |change| change[0].0.parent() == Some(dir));
        changes.for_each(|change| apply(change, &mut self.synced_names));
    }

    pub(super) fn cut_power(&mut self, loss: Loss) {
        let kept = self.unsynced.drain(..).filter(|change| loss.kept(change, 1) == 1);
        kept.for_each(|change| apply(change, &mut self.synced_names));
        self.names = self.synced_names.clone();
        for (index, Inode { bytes, synced }) in self.inodes.iter_mut().enumerate() {
            if loss.kept((index, "changed"), 1) == 1 {
                let same = bytes.iter().zip(&*synced).take_while(|(new, old)| new == old).count();
                *synced = bytes[..same + loss.kept(index, bytes.len() - same)].to_vec();
            }
            bytes.clone_from(synced);
        }
    }
}
