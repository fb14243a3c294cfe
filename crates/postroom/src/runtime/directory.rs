//! Finds a chain's operators by name, and carries calls to them without knowing their types.

use std::any::{Any, TypeId, type_name};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;

use postroom_mailbox::ReplyError;

use super::{Plan, StagePlan};

/// Why no address was found.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// No operator has the name.
    #[error("no operator is named `{name}`; the names are {known:?}")]
    #[non_exhaustive]
    NoSuchOperator {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// The operator is of another type, or only one of the two is keyed.
    #[error(
        "`{name}` is {found}, not {asked}; name its type, and ask for a keyed operator with `keyed`"
    )]
    #[non_exhaustive]
    WrongType {
        /// The operator's name.
        name: String,
        /// The type that was asked for.
        asked: &'static str,
        /// The type that it has.
        found: &'static str,
    },
}

/// Carries a call to its task, or refuses it.
pub(crate) type CallRoute = Arc<dyn Fn(Call) + Send + Sync>;

/// A chain's operators by name, and the way to reach them.
pub(crate) struct Directory {
    stages: Vec<StagePlan>,
    pub(crate) route: CallRoute,
    pub(crate) thread: Option<ThreadId>,
    pub(crate) waiting: Arc<AtomicUsize>,
}

impl Directory {
    /// `thread` is the one that runs the chain, if it cannot move.
    pub(crate) fn new(plan: &Plan, route: CallRoute, thread: Option<ThreadId>) -> Self {
        Self { stages: plan.stages.clone(), route, thread, waiting: Arc::default() }
    }

    pub(crate) fn name_of(&self, stage: usize) -> Option<&str> {
        Some(&self.stages.get(stage)?.name)
    }

    pub(crate) fn thread(&self) -> Option<ThreadId> {
        self.thread
    }

    pub(crate) fn find<O, Target: 'static>(&self, name: &str) -> Result<usize, AddressError> {
        let named = || self.stages.iter().enumerate().filter(|(_, stage)| stage.stateful);
        let Some((index, stage)) = named().find(|(_, stage)| stage.name == name) else {
            let known = named().map(|(_, stage)| stage.name.clone()).collect();
            return Err(AddressError::NoSuchOperator { name: name.to_owned(), known });
        };
        if stage.target != TypeId::of::<Target>() {
            let (asked, found) = (type_name::<O>(), stage.type_name);
            return Err(AddressError::WrongType { name: name.to_owned(), asked, found });
        }
        Ok(index)
    }

    /// Whether the call was made to this chain, and not sent through another task's input.
    pub(crate) fn is_addressee_of(&self, call: &Call) -> bool {
        Arc::ptr_eq(&self.waiting, &call.permit.0)
    }
}

/// A closure on its way to an operator. Dropping it fails its reply.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Call {
    pub(crate) stage: usize,
    pub(crate) may_emit: bool,
    /// What its address made for the operator's output type.
    pub(crate) request: Box<dyn Any + Send>,
    pub(crate) fail: fn(Box<dyn Any + Send>, ReplyError),
    pub(crate) permit: Permit,
}

impl Call {
    pub(crate) fn refuse(self, reason: &str) {
        (self.fail)(self.request, ReplyError::Refused(reason.to_owned()));
    }
}

/// Counts one waiting call.
pub(crate) struct Permit(pub(crate) Arc<AtomicUsize>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
