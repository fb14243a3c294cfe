//! One operator's part of a checkpoint.

use std::fmt;

use postroom_mailbox::Timestamp;

use super::reader::Reader;
use super::{InspectError, SavedState, StateKind};
use crate::checkpoint::format::OperatorState;

/// What one operator, source or sink saved in a checkpoint.
#[derive(Clone, Copy)]
pub struct SavedOperator<'a> {
    pub(super) reader: &'a Reader,
    pub(super) saved: &'a OperatorState,
}

impl<'a> SavedOperator<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        &self.saved.name
    }

    /// How many tasks ran it.
    pub fn tasks(self) -> usize {
        self.saved.share.count()
    }

    /// The last watermark that all its tasks were given, or [`Timestamp::MIN`].
    pub fn watermark(self) -> Timestamp {
        self.saved.progress.watermark
    }

    /// The [keys](SavedState::keys) of all its states.
    pub fn keys(self) -> u64 {
        self.states().map(SavedState::keys).fold(0, u64::saturating_add)
    }

    /// The bytes of all its states.
    pub fn size(self) -> u64 {
        self.states().map(SavedState::size).fold(0, u64::saturating_add)
    }

    /// Its states. Those that postroom keeps for it have names that start with `postroom.`.
    pub fn states(self) -> impl Iterator<Item = SavedState<'a>> {
        let Self { reader, saved: operator } = self;
        operator.states.iter().map(move |saved| SavedState { reader, operator, saved })
    }

    /// The state of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn state(self, name: &str) -> Result<SavedState<'a>, InspectError> {
        let found = self.states().find(|state| state.name() == name);
        found.ok_or_else(|| InspectError::lacks(self.saved, format!("state `{name}`")))
    }

    /// The state that it keeps for each key, or for each key and window.
    ///
    /// # Errors
    /// If it is not keyed.
    pub fn keyed_state(self) -> Result<SavedState<'a>, InspectError> {
        let found = self.states().find(|state| state.kind() != StateKind::Plain);
        found.ok_or_else(|| InspectError::lacks(self.saved, "keyed state".to_owned()))
    }
}

impl fmt::Debug for SavedOperator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedOperator")
            .field("name", &self.name())
            .field("watermark", &self.watermark())
            .field("states", &Vec::from_iter(self.states()))
            .finish()
    }
}
