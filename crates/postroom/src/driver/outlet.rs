//! Where a driver's outputs wait for its host.

use std::collections::VecDeque;

use postroom_mailbox::Timestamp;

use crate::event_time::TimeSignal;
use crate::executor::Tail;
use crate::operator::Element;
use crate::runtime::{Downstream, Runtime};

/// With this many waiting, work that can pause does.
const ROOM: usize = 1024;

pub(super) struct Outlet<T> {
    elements: VecDeque<Element<T>>,
    /// It has had no room since the chain last resumed, so work may be paused for it.
    was_full: bool,
    /// A chain that ends in a sink has no outputs, so its host need not take any.
    used: bool,
}

impl<T> Outlet<T> {
    pub(super) fn new(used: bool) -> Self {
        Self { elements: VecDeque::new(), was_full: false, used }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Element<T>> {
        self.was_full |= !self.has_room();
        self.elements.pop_front()
    }

    /// Whether it has gone from full to empty, so that the chain should resume.
    #[inline]
    pub(super) fn take_emptied(&mut self) -> bool {
        self.elements.is_empty() && std::mem::take(&mut self.was_full)
    }
}

impl<T> Downstream<T> for Outlet<T> {
    #[inline]
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, _: &mut Runtime) {
        self.elements.push_back(Element::Record(record, timestamp));
    }

    fn signal(&mut self, signal: TimeSignal, _: &mut Runtime) {
        self.elements.push_back(signal.into());
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.elements.len() < ROOM
    }
}

impl<T> Tail<T> for Outlet<T> {
    fn mark(&mut self, element: Element<T>) {
        if self.used {
            self.elements.push_back(element);
        }
    }
}
