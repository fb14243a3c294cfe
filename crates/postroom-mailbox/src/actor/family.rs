//! What ties an actor's end to its descendants', on whichever threads they run.
//!
//! Invariant: a child holds its parent's `Family` until its own end has been reported.

use std::iter;
use std::sync::{Arc, OnceLock};

use crate::sync::ReplyId;

pub(super) struct Family {
    /// The reply that tells of the actor's end.
    exit: ReplyId,
    parent: Option<Arc<Family>>,
    report: OnceLock<Box<dyn FnOnce() + Send + Sync>>,
}

impl Family {
    pub(super) fn new(exit: ReplyId, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { exit, parent, report: OnceLock::new() })
    }

    /// The replies that tell of the end of the actor, and of its ancestors.
    pub(super) fn exits(&self) -> Vec<ReplyId> {
        iter::successors(Some(self), |it| it.parent.as_deref()).map(|it| it.exit).collect()
    }

    /// Has the last child to end run `report`, for an actor that will get no more turns.
    pub(super) fn leave(&self, report: impl FnOnce() + Send + Sync + 'static) {
        let _ = self.report.set(Box::new(report));
    }

    fn end(&mut self) -> Option<Self> {
        self.report.take().into_iter().for_each(|report| report());
        self.parent.take().and_then(Arc::into_inner)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // A loop, since a long line of ancestors would overflow the stack.
        let mut next = self.end();
        while let Some(mut ancestor) = next {
            next = ancestor.end();
        }
    }
}
