//! Keeps a process from harming a store that another has taken over.
//!
//! Each side writes first and lists afterwards, so at least one of them sees the other. A successor
//! writes its owner's file, and then lists what there is to restore. An owner writes a reservation or
//! a manifest, and relies on it only if a listing then shows no successor. So:
//!
//! - A successor's ids are above all that its predecessor writes or deletes files under.
//! - A successor sees every checkpoint that sinks were told of.
//! - A manifest that it did not see is in its [`Gap`], and so is void whenever it arrives.
//!
//! This asks nothing of a store but that a listing shows every finished file. Creating a manifest
//! only if it is absent would not do instead, as whatever held the name would have to stay for ever.

use super::marks::{Gap, Owner};
use super::storage::published;
use super::{CheckpointError, Storage};
use crate::checkpoint::format::{CheckpointId, CheckpointName, of_reservation_file};

impl Storage {
    /// Only the first run takes the store over, so a job that restarts never takes it back.
    pub(super) fn take_over(&mut self) -> Result<Owner, CheckpointError> {
        if let Some(owner) = self.owner {
            return Ok(owner);
        }
        let owner = Owner::after(&self.files()?);
        self.mark(&owner.file(), None)?;
        let files = self.files()?;
        if Owner::all(&files).all(|it| it < owner) {
            let cause = "its listing lacks a file that was just written, so it cannot fence".into();
            return Err(CheckpointError::Store {
                action: "use",
                file: self.location.of(None),
                cause,
            });
        }
        self.check(owner, &files)?;
        // A listing that is under way may miss files as they come and go, but not one long gone.
        for earlier in Owner::all(&files).filter(|it| *it < owner) {
            self.location.attempt("take over", None, || self.store.delete(&earlier.file()))?;
        }
        Ok(*self.owner.insert(owner))
    }

    /// An error names `subject` instead, since a mark's name is random and means nothing to a user.
    fn mark(&mut self, file: &str, subject: Option<&str>) -> Result<(), CheckpointError> {
        self.location.attempt("write", subject, || self.store.create(file)?.finish())
    }

    /// Lists the files. If that succeeds, any successor will see all that was written before.
    pub(crate) fn owned_files(&mut self) -> Result<Vec<String>, CheckpointError> {
        let files = self.files()?;
        self.owner.map_or(Ok(()), |owner| self.check(owner, &files)).map(|()| files)
    }

    fn check(&self, owner: Owner, files: &[String]) -> Result<(), CheckpointError> {
        if Owner::all(files).max() == Some(owner) { Ok(()) } else { Err(self.fenced()) }
    }

    fn fenced(&self) -> CheckpointError {
        CheckpointError::Fenced { location: self.location.of(None) }
    }

    /// Spares the store a write that would not count. It is cheaper than a listing, and is no fence.
    pub(super) fn stop_if_fenced(&mut self) -> Result<(), CheckpointError> {
        match self.owner.map(|owner| self.read(&owner.file(), 0, 0)) {
            Some(Err(CheckpointError::Format(_))) => Err(self.fenced()),
            _ => Ok(()),
        }
    }

    /// A successor deletes what is old or unfinished, so it may be the true cause of an error.
    pub(crate) fn explain(&mut self, error: CheckpointError) -> CheckpointError {
        self.stop_if_fenced().err().unwrap_or(error)
    }

    /// Voids the manifests that may still be on their way, given the `files` that this run starts
    /// from. Returns the highest id that those show.
    pub(super) fn close_gap(
        &mut self,
        owner: Owner,
        files: &[String],
    ) -> Result<Option<CheckpointId>, CheckpointError> {
        let newest = published(files).iter().filter_map(CheckpointName::id).max();
        let skipped = Gap::all(files).map(|gap| CheckpointId::new(gap.reserved));
        let reserved = files.iter().filter_map(|file| of_reservation_file(file)).chain(skipped);
        let Some(reserved) = reserved.max().max(newest) else { return Ok(None) };
        self.runs += 1;
        let newest = newest.map_or(0, CheckpointId::get);
        // Even an empty gap is written, to overrule that of a predecessor which saw less.
        self.mark(&Gap { owner, run: self.runs, newest, reserved: reserved.get() }.file(), None)?;
        self.owned_files()?;
        for covered in Gap::all(files).filter(|gap| gap.newest == newest) {
            self.delete(&covered.file());
        }
        Ok(Some(reserved))
    }

    /// Checkpoints have ids of their own, but a successor could be given the same name for a savepoint.
    pub(super) fn claim(&mut self, name: &CheckpointName) -> Result<(), CheckpointError> {
        self.claim_file(name).map_or(Ok(()), |file| self.mark(&file, Some(&name.manifest_file())))
    }

    /// Call it only once nothing more will be written or deleted under that name.
    pub(super) fn release(&mut self, name: &CheckpointName) {
        self.claim_file(name).iter().for_each(|file| _ = self.delete(file));
    }

    fn claim_file(&self, name: &CheckpointName) -> Option<String> {
        self.owner.filter(|_| name.id().is_none()).map(|owner| owner.claim(name))
    }

    pub(super) fn check_name_is_free(
        &self,
        name: &CheckpointName,
        files: &[String],
    ) -> Result<(), CheckpointError> {
        let manifest = name.manifest_file();
        if files.contains(&manifest) {
            return Err(CheckpointError::SavepointExists {
                file: self.location.of(Some(&manifest)),
            });
        }
        match Owner::others_claim(self.owner, name, files) {
            Some(file) => {
                Err(CheckpointError::SavepointBegun { file: self.location.of(Some(&file)) })
            }
            None => Ok(()),
        }
    }
}
