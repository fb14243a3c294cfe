//! Why a checkpoint could not be inspected, or a savepoint made.

use std::collections::BTreeSet;

use postroom_mailbox::BoxError;

use crate::checkpoint::format::OperatorState;
use crate::checkpoint::{CheckpointError, CheckpointName};
use crate::state::{Problem, StateError};

/// Why a checkpoint could not be inspected, or a savepoint made.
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
    /// A state is not of the kind, type or version that was asked for, or cannot be stored.
    #[error("in `{operator}`, {cause}")]
    #[non_exhaustive]
    State {
        /// The operator that saved it.
        operator: String,
        /// What does not fit.
        cause: StateError,
    },
    /// A dump has two keys that are equal.
    #[error(
        "the key {key} is given twice for `{operator}`; leave one out, or merge their values first"
    )]
    #[non_exhaustive]
    KeyGivenTwice {
        /// The operator whose dump it is.
        operator: String,
        /// The numbers and strings in the key.
        key: String,
    },
    /// An operator was given two dumps, or two changes.
    #[error("`{operator}` is named twice; chain its dumps, or make its changes in one function")]
    #[non_exhaustive]
    OperatorGivenTwice {
        /// Its name.
        operator: String,
    },
    /// A dump, or a function that changes values, returned an error.
    #[error(
        "no savepoint was made, because the values for `{operator}` ended in an error: {cause}"
    )]
    #[non_exhaustive]
    Refused {
        /// The operator that the values were for.
        operator: String,
        /// That error. It can be downcast.
        cause: BoxError,
    },
    /// The store failed, a file is damaged or too new, or a savepoint cannot have its name.
    #[error(transparent)]
    Unreadable(#[from] CheckpointError),
}

impl InspectError {
    pub(super) fn refused(operator: &str, cause: impl Into<BoxError>) -> Self {
        Self::Refused { operator: operator.to_owned(), cause: cause.into() }
    }

    pub(super) fn unwritable(operator: &str, state: &str, problem: Problem) -> Self {
        Self::State { operator: operator.to_owned(), cause: StateError::new(state, problem) }
    }

    pub(super) fn check_named_once<'a>(
        mut operators: impl Iterator<Item = &'a String>,
    ) -> Result<(), Self> {
        let mut named = BTreeSet::new();
        let twice = operators.find(|name| !named.insert(*name));
        twice.map_or(Ok(()), |name| Err(Self::OperatorGivenTwice { operator: name.clone() }))
    }

    pub(super) fn lacks(operator: &OperatorState, wanted: String) -> Self {
        let known = operator.states.iter().map(|state| state.name.clone()).collect();
        Self::NotSaved { owner: format!("`{}`", operator.name), wanted, known }
    }
}
