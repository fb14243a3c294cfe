//! Why a state could not be saved or restored.

use std::path::PathBuf;

use postroom_mailbox::BoxError;

/// Why a state could not be saved or restored. Its message names the state.
#[derive(Debug, thiserror::Error)]
#[error("state `{state}` {problem}")]
pub struct StateError {
    state: String,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("cannot be saved: {0}")]
    Encode(BoxError),
    #[error("cannot be restored: {0}")]
    Decode(BoxError),
    #[error("cannot be read: {0}")]
    Read(BoxError),
    #[error(
        "cannot be kept on the disk at {}: {cause}; free space there, or choose another folder with \
         `StateMemory::spill_to`, then run again",
        dir.display()
    )]
    Disk { dir: PathBuf, cause: BoxError },
    #[error("is saved twice; give each state of an operator its own name")]
    SavedTwice,
    #[error("has a name that postroom reserves; choose one that does not start with `postroom.`")]
    Reserved,
    #[error(
        "was saved with {what} `{saved}`, but now has `{found}`; change it back, \
         or give the state a new version and a migration"
    )]
    ValueChanged { what: &'static str, saved: String, found: String },
    #[error(
        "was saved with {what} `{saved}`, but now has `{found}`; change it back, \
         or rename the operator to start it empty"
    )]
    LayoutChanged { what: &'static str, saved: String, found: String },
    #[error(
        "was saved at version {saved}, but is now at {found} and has no migration from {saved}; \
         add one to its schema"
    )]
    NoMigration { saved: u32, found: u32 },
    #[error(
        "has a key that no longer encodes as it was saved, so it would belong to another key \
         group; change the key type back"
    )]
    KeyChanged,
    #[error(
        "has a key that would come back as another; avoid untagged enums and skipped fields in keys"
    )]
    KeyAmbiguous,
    #[error(
        "has the keys {0} and {1}, which are equal but encode differently, so they could go to \
         different tasks; normalise the key to one form before it is routed, the first if that \
         has saved state"
    )]
    KeysDiffer(String, String),
    #[error("has two saved keys that are now equal; change the key type back")]
    KeysCollide,
    #[error(
        "was saved by {saved} tasks, but now there are {found}; run {saved} again, or have the operator \
         restore it with `load_dealt` or `load_all`"
    )]
    Rescaled { saved: usize, found: usize },
    #[error(
        "has a key that belongs to another task, so each would have only part of its result; \
         route records to this task by the same key that the operator uses"
    )]
    KeyMisrouted,
    #[error("may not have the key {0}: {1}")]
    KeyRefused(String, BoxError),
}

impl StateError {
    pub(crate) fn new(state: &str, problem: Problem) -> Self {
        Self { state: state.to_owned(), problem: Box::new(problem) }
    }

    /// The name of the state.
    pub fn state(&self) -> &str {
        &self.state
    }
}
