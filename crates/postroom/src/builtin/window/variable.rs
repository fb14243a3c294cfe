//! Sessions with a gap from each record, or a longest length, as a user describes them.

use std::time::Duration;

use super::kinds::{Session, Windows};
use crate::state::TimeDomain;

/// Sessions with a [gap from each record](Session::with_gap_from), a [longest length](Session::at_most), or both.
///
/// Which records form a session does not depend on the order in which they come, as long as each is ahead of the
/// watermark. For that a session waits until the watermark reaches its end, where a record would still touch
/// it, and the watermark is passed on a millisecond behind.
#[derive(derive_more::Debug, Clone, Copy)]
pub struct VariableSession<G = ()> {
    #[debug(skip)]
    pub(super) gap_of: G,
    /// `None` if each record has its own.
    pub(super) gap: Option<Duration>,
    pub(super) longest: Option<Duration>,
    pub(super) domain: TimeDomain,
}

/// Finds a record's own gap: a closure, or `()` where records have none.
pub trait GapOf<T>: 'static {
    fn gap_of(&self, record: &T) -> Duration;
}

impl<T> GapOf<T> for () {
    fn gap_of(&self, _: &T) -> Duration {
        Duration::ZERO
    }
}

impl<T, F: Fn(&T) -> Duration + 'static> GapOf<T> for F {
    fn gap_of(&self, record: &T) -> Duration {
        self(record)
    }
}

impl Session {
    /// Sessions in which each record says how long a silence may follow it. A gap is rounded up to whole
    /// milliseconds, and to at least one.
    pub fn with_gap_from<T, G: Fn(&T) -> Duration + 'static>(gap: G) -> VariableSession<G> {
        VariableSession { gap_of: gap, gap: None, longest: None, domain: TimeDomain::Event }
    }

    /// Ends a session `longest` after its first record, if no silence has. The next record starts another.
    ///
    /// An earlier record may still come and move that end, so a key has an accumulator for each timestamp
    /// that is ahead of the watermark.
    pub fn at_most(self, longest: Duration) -> VariableSession {
        let Windows { size, domain, .. } = self.into();
        VariableSession { gap_of: (), gap: Some(size), longest: Some(longest), domain }
    }
}

impl<G> VariableSession<G> {
    /// See [`Session::at_most`].
    #[must_use]
    pub fn at_most(self, longest: Duration) -> Self {
        Self { longest: Some(longest), ..self }
    }

    /// Goes by the clock instead of timestamps. No record is then late.
    #[must_use]
    pub fn in_processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }
}
