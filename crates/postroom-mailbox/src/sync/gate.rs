//! Admits senders to a queue until it is closed.
//!
//! Invariant: a sender pushes only between `enter` and `leave`, and never blocks there. So once
//! the gate is sealed (closed, with nobody inside) the queue holds all that was ever accepted.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::primitives::{atomic::AtomicUsize, thread};

const CLOSED: usize = 1;
/// The remaining bits count the senders inside.
const SENDER: usize = 2;

/// Aligned so that senders do not share a cache line with the reader's data.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Gate(AtomicUsize);

impl Gate {
    /// Returns whether the sender was admitted, in which case it must `leave`.
    #[inline]
    pub(crate) fn enter(&self) -> bool {
        let admit = |word| (word & CLOSED == 0).then_some(word + SENDER);
        self.0.fetch_update(AcqRel, Acquire, admit).is_ok()
    }

    #[inline]
    pub(crate) fn leave(&self) {
        self.0.fetch_sub(SENDER, AcqRel);
    }

    fn close(&self) {
        self.0.fetch_or(CLOSED, AcqRel);
    }

    /// Closes the gate and waits out the senders inside, which are never blocked.
    pub(crate) fn seal(&self) {
        self.close();
        while !self.is_sealed() {
            thread::yield_now();
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.load(Acquire) & CLOSED != 0
    }

    fn is_sealed(&self) -> bool {
        self.0.load(Acquire) == CLOSED
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_gate_is_sealed_only_once_the_last_sender_leaves() {
        let gate = Gate::default();
        assert!(gate.enter());
        gate.close();
        assert!(!gate.enter());
        assert!(!gate.is_sealed());
        gate.leave();
        assert!(gate.is_sealed());
    }
}
