//! The children of one actor, each from its start until the parent has seen its end.

use std::sync::Arc;
use std::task::Waker;

use slab::Slab;

use super::exit::{ActorError, Exit, StopReason};
use super::family::Family;
use super::shared::Control;
use crate::reply::Reply;

#[derive(Default)]
pub(super) struct Children {
    entries: Slab<Child>,
    are_cancelled: bool,
    /// Made for the first child.
    pub(super) family: Option<Arc<Family>>,
}

struct Child {
    control: Arc<dyn Control>,
    exit: Reply<Exit>,
    /// It belongs to a state that has been replaced, so its failure is no concern of the new one.
    is_disowned: bool,
}

impl Children {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a child. `notifier` makes the waker that has the parent reap a key.
    pub(super) fn add(
        &mut self,
        control: Arc<dyn Control>,
        mut exit: Reply<Exit>,
        notifier: impl FnOnce(usize) -> Waker,
    ) {
        let waker = notifier(self.entries.vacant_key());
        if exit.poll_answer(&waker).is_ready() {
            waker.wake();
        }
        self.entries.insert(Child { control, exit, is_disowned: false });
    }

    /// Forgets the child under `key`, if it has ended. Returns its error if it failed.
    pub(super) fn reap(&mut self, key: usize) -> Option<ActorError> {
        self.entries.get(key).filter(|child| child.exit.is_ready())?;
        let Child { exit, is_disowned, .. } = self.entries.remove(key);
        failure(&exit).filter(|_| !is_disowned)
    }

    /// What tells the first failure among the children, once all have ended.
    pub(super) fn first_failure(&self) -> impl FnOnce() -> Option<ActorError> + use<> {
        let owned = self.entries.iter().filter(|(_, child)| !child.is_disowned);
        let exits = Vec::from_iter(owned.map(|(_, child)| child.exit.clone()));
        move || exits.iter().find_map(failure)
    }

    pub(super) fn disown(&mut self) {
        self.entries.iter_mut().for_each(|(_, child)| child.is_disowned = true);
    }

    pub(super) fn stop(&self) {
        self.entries.iter().for_each(|(_, child)| child.control.stop(StopReason::ParentEnded));
    }

    pub(super) fn cancel(&mut self) {
        if !std::mem::replace(&mut self.are_cancelled, true) {
            self.entries.iter().for_each(|(_, child)| child.control.cancel());
        }
    }
}

fn failure(exit: &Reply<Exit>) -> Option<ActorError> {
    exit.peek()?.err()
}
