//! Admits senders to a queue until it is closed.
//!
//! Invariant: a sender pushes only between `enter` and `leave`, and never blocks there. So once
//! the gate is sealed (closed, with nobody inside) the queue holds all that was ever accepted.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const CLOSED: usize = 1;
/// The reader is about to sleep, and the next sender to leave must wake it.
const ARMED: usize = 2;
/// The remaining bits count the senders inside.
const SENDER: usize = 4;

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

    /// Returns whether the reader must be woken.
    #[inline]
    pub(crate) fn leave(&self) -> bool {
        self.0.fetch_sub(SENDER, AcqRel) & ARMED != 0 && self.disarm()
    }

    #[cold]
    fn disarm(&self) -> bool {
        self.0.fetch_and(!ARMED, AcqRel) & ARMED != 0
    }

    /// Asks for a wake-up. The reader must look at the queue again afterwards.
    pub(crate) fn arm(&self) {
        self.0.fetch_or(ARMED, AcqRel);
    }

    /// Returns whether the gate was open until now.
    pub(crate) fn close(&self) -> bool {
        self.0.fetch_or(CLOSED, AcqRel) & CLOSED == 0
    }

    /// Closes the gate and waits out the senders inside, which are never blocked.
    pub(crate) fn seal(&self) {
        self.close();
        while !self.is_sealed() {
            std::thread::yield_now();
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.load(Acquire) & CLOSED != 0
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.0.load(Acquire) & !ARMED == CLOSED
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

    #[test]
    fn one_sender_wakes_an_armed_reader() {
        let gate = Gate::default();
        assert!(gate.enter() && gate.enter());
        gate.arm();
        assert_eq!([gate.leave(), gate.leave()], [true, false]);
    }
}
