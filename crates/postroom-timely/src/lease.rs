//! Tells a process that it has been frozen for so long that the others have given it up.
//!
//! Its connections would tell it too, but only after it had worked through what they still hold. By
//! then its sinks could have acted on records that a successor has taken over.

use std::time::{Duration, Instant};

pub(crate) struct Lease {
    term: Duration,
    renewed: Instant,
}

impl Lease {
    pub(crate) fn new(term: Duration, now: Instant) -> Self {
        Self { term, renewed: now }
    }

    pub(crate) fn holds(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.renewed) <= self.term
    }

    /// One that has lapsed stays so, whichever thread wakes first.
    pub(crate) fn renew(&mut self, now: Instant) {
        if self.holds(now) {
            self.renewed = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_while_it_is_renewed_in_time_and_never_after_that() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut lease = Lease::new(Duration::from_secs(10), start);
        lease.renew(at(9));
        assert!(lease.holds(at(19)));
        lease.renew(at(20));
        assert!(!lease.holds(at(20)));
    }
}
