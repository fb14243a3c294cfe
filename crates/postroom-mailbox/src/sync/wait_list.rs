//! The wakers of those who wait for one condition.
//!
//! A waiter registers and then checks the condition again. Whoever changes it then calls
//! `wake_all`.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::AcqRel;
use std::task::Waker;

use super::atomic::AtomicBool;
use super::{Mutex, lock};

#[derive(Debug, Default)]
pub(crate) struct WaitList {
    anyone: AtomicBool,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    issued: u64,
    /// The waiters, sorted by ticket so that one can be found by a binary search.
    waiters: VecDeque<(u64, Waker)>,
}

/// One waiter's place. It must be withdrawn, or waits that are given up would pile up.
#[derive(Debug, Default)]
pub(crate) struct Ticket(Option<u64>);

impl WaitList {
    pub(crate) fn register(&self, ticket: &mut Ticket, waker: &Waker) {
        self.withdraw(ticket);
        let mut queue = lock(&self.queue);
        queue.issued += 1;
        let number = queue.issued;
        queue.waiters.push_back((number, waker.clone()));
        ticket.0 = Some(number);
        self.anyone.swap(true, AcqRel);
    }

    pub(crate) fn withdraw(&self, ticket: &mut Ticket) {
        let Some(number) = ticket.0.take() else { return };
        let mut queue = lock(&self.queue);
        let place = queue.waiters.binary_search_by_key(&number, |(number, _)| *number);
        let waiter = place.ok().and_then(|place| queue.waiters.remove(place));
        // A waker may own the last reference to a future that waits here too.
        drop(queue);
        drop(waiter);
    }

    #[inline]
    pub(crate) fn wake_all(&self) {
        if self.anyone.swap(false, AcqRel) {
            self.wake_registered();
        }
    }

    #[cold]
    fn wake_registered(&self) {
        let last = lock(&self.queue).issued;
        let next = || lock(&self.queue).waiters.pop_front_if(|(number, _)| *number <= last);
        while let Some((_, waker)) = next() {
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_holds_one_place_until_it_withdraws() {
        let (list, mut ticket) = (WaitList::default(), Ticket::default());
        list.register(&mut ticket, Waker::noop());
        list.register(&mut ticket, Waker::noop());
        assert_eq!(lock(&list.queue).waiters.len(), 1);
        list.withdraw(&mut ticket);
        assert_eq!(lock(&list.queue).waiters.len(), 0);
    }
}
