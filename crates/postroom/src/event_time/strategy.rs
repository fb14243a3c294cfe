//! What a user says about the event time of a source.

use std::fmt;
use std::time::Duration;

use postroom_mailbox::Timestamp;

const DEFAULT_PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// Reads a record's timestamp. Implemented by every `Fn(&T) -> Timestamp`, and by [`Given`].
pub trait TimeOf<T>: sealed::TimeOf<T> + 'static {}

impl<T, F: sealed::TimeOf<T> + 'static> TimeOf<T> for F {}

mod sealed {
    use postroom_mailbox::Timestamp;

    pub trait TimeOf<T> {
        fn time_of(&self, record: &T) -> Option<Timestamp>;
    }

    impl<T, F: Fn(&T) -> Timestamp> TimeOf<T> for F {
        #[inline]
        fn time_of(&self, record: &T) -> Option<Timestamp> {
            Some(self(record))
        }
    }

    impl<T> TimeOf<T> for super::Given {
        #[inline]
        fn time_of(&self, _: &T) -> Option<Timestamp> {
            None
        }
    }
}

/// Stands for the timestamp that a record was sent with, if any. See [`EventTime::given`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Given;

/// Where a source's timestamps and watermarks come from.
///
/// ```
/// use std::time::Duration;
/// use postroom::{EventTime, Timestamp};
///
/// struct Click {
///     at: Timestamp,
/// }
///
/// let time = EventTime::of(|click: &Click| click.at)
///     .disorder(Duration::from_secs(5))
///     .idle_after(Duration::from_secs(60));
/// ```
#[derive(Clone)]
pub struct EventTime<F> {
    pub(crate) time_of: F,
    pub(crate) rules: Rules,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rules {
    /// `None` when the source alone gives watermarks.
    pub(super) disorder: Option<Duration>,
    pub(super) period: Option<Duration>,
    pub(super) idle_after: Option<Duration>,
}

impl Rules {
    /// How often the generators must be probed, if at all.
    pub(crate) fn probe_interval(&self) -> Option<Duration> {
        let fallback = self.idle_after.map(|timeout| timeout.min(DEFAULT_PROBE_INTERVAL));
        self.period.or(fallback)
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        match self.probe_interval() {
            _ if self.idle_after == Some(Duration::ZERO) => {
                Err("the idle timeout is zero; give `idle_after` a longer one, or leave it out")
            }
            Some(Duration::ZERO) => Err("the watermark period is zero; leave out `periodic` \
                                         to get a watermark after each record"),
            _ => Ok(()),
        }
    }
}

impl EventTime<Given> {
    /// Takes timestamps and watermarks as the source or sender gives them, and makes none. This
    /// is also the choice for a stream that has no event time.
    pub fn given() -> Self {
        Self { time_of: Given, rules: Rules::default() }
    }
}

impl<F> EventTime<F> {
    /// Reads each record's timestamp, and follows the greatest one seen with a watermark after
    /// every record. Results then do not depend on timing. Expects no [disorder](Self::disorder).
    pub fn of<T>(time_of: F) -> Self
    where
        F: Fn(&T) -> Timestamp,
    {
        Self { time_of, rules: Rules { disorder: Some(Duration::ZERO), ..Rules::default() } }
    }

    /// Keeps a record on time if it is at most `bound` behind the greatest timestamp seen on its
    /// input. The watermark is that timestamp, less `bound`, less 1 ms.
    #[must_use]
    pub fn disorder(mut self, bound: Duration) -> Self {
        self.rules.disorder = Some(bound);
        self
    }

    /// Makes watermarks every `period` of processing time instead of after each record. That is
    /// cheaper, but which records are late then depends on timing.
    #[must_use]
    pub fn periodic(mut self, period: Duration) -> Self {
        self.rules.period = Some(period);
        self
    }

    /// Stops an input from holding back the watermark once it has been silent for `timeout` of
    /// processing time. Time in which the task would not have read it does not count.
    ///
    /// Silence is checked every [period](Self::periodic), or else every 200 ms (every `timeout`,
    /// if that is shorter), so it is noticed up to three checks late.
    ///
    /// As in Flink, once every input has either ended or gone idle, and one has ended, the watermark
    /// is the final one: all later records are late.
    #[must_use]
    pub fn idle_after(mut self, timeout: Duration) -> Self {
        self.rules.idle_after = Some(timeout);
        self
    }
}

impl<F> fmt::Debug for EventTime<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventTime").field("rules", &self.rules).finish_non_exhaustive()
    }
}
