//! Why a checkpoint could not be inspected.

use crate::checkpoint::format::OperatorState;
use crate::checkpoint::{CheckpointError, CheckpointName};
use crate::state::StateError;

/// Why a checkpoint could not be inspected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InspectError {
    /// The checkpoint is not in the store, or is no longer.
    #[error(
        "{checkpoint} is not in {location}, or has been deleted since it was listed; list the \
         checkpoints again, or take a savepoint, which a task never deletes"
    )]
    #[non_exhaustive]
    Missing {
        /// The checkpoint.
        checkpoint: CheckpointName,
        /// Where the store is.
        location: String,
    },
    /// The checkpoint has no such operator, or the operator no such state.
    #[error("{owner} has no {wanted}; it has {known:?}")]
    #[non_exhaustive]
    NotSaved {
        /// The checkpoint or operator.
        owner: String,
        /// What was asked for.
        wanted: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// A state is not of the kind, type or version that was asked for.
    #[error("in `{operator}`, {cause}")]
    #[non_exhaustive]
    State {
        /// The operator that saved it.
        operator: String,
        /// What does not fit.
        cause: StateError,
    },
    /// The store failed, or a file is damaged or too new.
    #[error(transparent)]
    Unreadable(#[from] CheckpointError),
}

impl InspectError {
    pub(super) fn lacks(operator: &OperatorState, wanted: String) -> Self {
        let known = operator.states.iter().map(|state| state.name.clone()).collect();
        Self::NotSaved { owner: format!("`{}`", operator.name), wanted, known }
    }
}
