//! Takes a store at the start of a run, and chooses the checkpoint to restore.

use std::io;

use super::storage::published;
use super::{CheckpointError, Storage, commit};
use crate::checkpoint::format::{CheckpointId, CheckpointName, Manifest, Start};

/// Which checkpoint a task starts from.
///
/// A damaged checkpoint is always an error. postroom never falls back to an older one by itself,
/// because the output committed since then would be written twice.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RestoreFrom {
    /// The latest checkpoint, or an empty start if there is none. Savepoints do not count.
    #[default]
    LatestIfAny,
    /// The latest checkpoint, or an error if there is none.
    Latest,
    /// This checkpoint or savepoint, once: a copy of it becomes the latest checkpoint, and a restart
    /// with the same name carries on from the latest. Output that was committed between it and that
    /// first start is written again.
    Named(CheckpointName),
    /// This checkpoint or savepoint at every start, to go back on purpose. Output that was committed
    /// after it is written again each time.
    Rewind(CheckpointName),
}

/// What a locked store holds.
pub(crate) struct Opened {
    /// The highest id that may ever have been used.
    pub(crate) latest: Option<CheckpointId>,
    pub(crate) restore: Option<(CheckpointName, Manifest)>,
    /// What is restored is not what a restart would choose by default, so it needs a newer copy.
    pub(crate) is_branch: bool,
}

impl Storage {
    pub(crate) fn open(&mut self, restore: RestoreFrom) -> Result<Opened, CheckpointError> {
        self.try_open(restore).map_err(|error| self.explain(error))
    }

    fn try_open(&mut self, restore: RestoreFrom) -> Result<Opened, CheckpointError> {
        let lock = || match self.store.lock() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            locked => locked.map(|()| true),
        };
        if !self.location.attempt("open", None, lock)? {
            return Err(CheckpointError::Locked { location: self.location.of(None) });
        }
        let owner = self.take_over()?;
        let files = self.owned_files()?;
        let mut ids = Vec::from_iter(published(&files).iter().filter_map(CheckpointName::id));
        let newest = self.last_committed(&ids, &restore)?;
        let restore = self.choose(restore, newest.map(CheckpointName::Id))?;
        let is_branch =
            restore.as_ref().is_some_and(|(name, _)| name.id() != newest || newest.is_none());
        let reserved = self.close_gap(owner, &files)?;
        let restored = restore.as_ref().map(|(_, manifest)| manifest.id);
        let latest = newest.max(reserved).max(restored);
        ids.retain(|id| Some(*id) > newest && Some(*id) != restored);
        self.uncommitted = ids;
        self.history.reset(restore.as_ref().filter(|_| !is_branch).map(|(_, it)| it.clone()));
        Ok(Opened { latest, restore, is_branch })
    }

    fn last_committed(
        &mut self,
        published: &[CheckpointId],
        restore: &RestoreFrom,
    ) -> Result<Option<CheckpointId>, CheckpointError> {
        let Some(committer) = &mut self.committer else { return Ok(published.last().copied()) };
        let committed = commit::attempt(|| committer.committed())?;
        self.follows = Some(committed.map_or(0, CheckpointId::get));
        let is_checked = !matches!(restore, RestoreFrom::Rewind(_));
        for id in published.iter().rev().filter(|id| is_checked && Some(**id) > committed) {
            let checkpoint = CheckpointName::Id(*id);
            if self.manifest(&checkpoint)?.follows != self.follows {
                return Err(CheckpointError::CommitterBehind { checkpoint });
            }
        }
        Ok(committed)
    }

    fn choose(
        &mut self,
        restore: RestoreFrom,
        newest: Option<CheckpointName>,
    ) -> Result<Option<(CheckpointName, Manifest)>, CheckpointError> {
        let newest = newest.map(|name| self.manifest(&name).map(|it| (name, it))).transpose();
        newest.iter().flatten().for_each(|(_, manifest)| self.remember(&manifest.starts));
        let (name, newest) = match (restore, newest) {
            (RestoreFrom::Latest, Ok(None)) => return Err(self.not_found("checkpoint")),
            (RestoreFrom::Latest | RestoreFrom::LatestIfAny, newest) => return newest,
            // Naming an older checkpoint is the way past a damaged one.
            (RestoreFrom::Rewind(name), _)
            | (RestoreFrom::Named(name @ CheckpointName::Id(_)), Err(CheckpointError::Format(_))) => {
                (name, None)
            }
            (RestoreFrom::Named(name), newest) => (name, newest?),
        };
        let named = self.manifest(&name);
        let has_begun_a_run = match &named {
            Ok(manifest) => self.starts.contains(&Start::new(&name, manifest)),
            // Retention may have deleted it since it began that run.
            Err(_) => self.starts.iter().any(|start| start.name() == name),
        };
        if has_begun_a_run && newest.is_some() {
            return Ok(newest);
        }
        let manifest = named?;
        self.remember(&[Start::new(&name, &manifest)]);
        Ok(Some((name, manifest)))
    }

    fn remember(&mut self, starts: &[Start]) {
        for start in starts {
            if !self.starts.contains(start) {
                self.starts.push(start.clone());
            }
        }
    }
}
