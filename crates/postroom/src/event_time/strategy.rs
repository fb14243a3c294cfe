//! The settings for a source's timestamps and watermarks.

use std::time::Duration;

use postroom_mailbox::Timestamp;

const DEFAULT_PROBE_INTERVAL: Duration = Duration::from_millis(200);
const DEFAULT_MAX_LEAP: Duration = Duration::from_secs(86_400);

/// Reads a record's timestamp. Implemented by the closures of [`EventTime::of`], and by [`Given`].
pub trait TimeOf<T>: sealed::TimeOf<T> + 'static {}

impl<T, F: sealed::TimeOf<T> + 'static> TimeOf<T> for F {}

mod sealed {
    use postroom_mailbox::Timestamp;

    pub trait TimeOf<T> {
        fn time_of(&self, record: &T) -> Option<Timestamp>;
    }

    impl<T, F: Fn(&T) -> R, R: Into<Option<Timestamp>>> TimeOf<T> for F {
        #[inline]
        fn time_of(&self, record: &T) -> Option<Timestamp> {
            self(record).into()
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
#[derive(derive_more::Debug, Clone)]
#[debug("EventTime({:?})", self.strategy)]
pub struct EventTime<F> {
    pub(crate) time_of: F,
    pub(crate) strategy: WatermarkStrategy,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WatermarkStrategy {
    /// `None` when the source alone gives watermarks.
    pub(crate) disorder: Option<Duration>,
    /// The program has not said how much disorder to expect, so no record may be dropped as late.
    pub(crate) assumes_order: bool,
    pub(super) max_leap: Option<Duration>,
    pub(super) period: Option<Duration>,
    pub(crate) idle_after: Option<Duration>,
    pub(super) advance_after: Option<Duration>,
    pub(crate) max_ahead: Option<Duration>,
    pub(crate) max_drift: Option<Duration>,
}

impl WatermarkStrategy {
    /// Whether silence ever makes an input idle.
    pub(crate) fn times_out(&self) -> bool {
        self.idle_after.is_some_and(|time| time < Duration::MAX)
    }

    /// How far ahead of the greatest timestamp another may be, and need no confirmation.
    pub(super) fn max_leap(&self) -> Duration {
        self.max_leap.unwrap_or(DEFAULT_MAX_LEAP).saturating_add(self.disorder.unwrap_or_default())
    }

    /// How often the generators must be probed, if at all.
    pub(crate) fn probe_interval(&self) -> Option<Duration> {
        let shortest = self.idle_after.into_iter().chain(self.advance_after).min();
        self.period.or(shortest.map(|silence| silence.min(DEFAULT_PROBE_INTERVAL)))
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        match self.probe_interval() {
            _ if self.idle_after == Some(Duration::ZERO) => {
                Err("the idle timeout is zero; give `idle_after` a longer one, or leave it out")
            }
            _ if self.advance_after == Some(Duration::ZERO) => {
                Err("the silence is zero; give `advance_when_silent` a longer one, or leave it out")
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
        Self { time_of: Given, strategy: WatermarkStrategy::default() }
    }
}

impl<F> EventTime<F> {
    /// Reads each record's timestamp, and follows the greatest one seen with a watermark after
    /// every record. Results then do not depend on timing.
    ///
    /// It expects records in order: unless you give a [disorder](Self::disorder), or say what to do with
    /// late records, a window or join that would have to drop one fails the task.
    ///
    /// `time_of` returns a [`Timestamp`], or an `Option` of one if some records have none.
    pub fn of<T, R: Into<Option<Timestamp>>>(time_of: F) -> Self
    where
        F: Fn(&T) -> R,
    {
        let strategy = WatermarkStrategy {
            disorder: Some(Duration::ZERO),
            assumes_order: true,
            ..WatermarkStrategy::default()
        };
        Self { time_of, strategy }
    }

    /// Keeps a record on time if it is at most `bound` behind the greatest timestamp seen on its
    /// input. The watermark is that timestamp, less `bound`, less 1 ms. A record that is further behind
    /// may be late, and is then dropped and [counted](crate::Report::late_records).
    #[must_use]
    pub fn disorder(mut self, bound: Duration) -> Self {
        (self.strategy.disorder, self.strategy.assumes_order) = (Some(bound), false);
        self
    }

    /// Guards against wild timestamps: one that is more than `leap`, plus the disorder, ahead of all
    /// before it moves the watermark only once later records have borne it out. The default is a day,
    /// and [`Duration::MAX`] believes every timestamp.
    ///
    /// That takes 2 records in a row, 10 for a leap of over 8 days, 100 for one of over a year or after a
    /// false one, and 10,000 for a long leap past the year 2100. The record itself goes on at once, and is
    /// [counted](crate::Report::records_ahead) if it was wild.
    #[must_use]
    pub fn max_leap(mut self, leap: Duration) -> Self {
        self.strategy.max_leap = Some(leap);
        self
    }

    /// Makes watermarks every `period` of processing time instead of after each record. That is
    /// cheaper, but which records are late then depends on timing.
    #[must_use]
    pub fn periodic(mut self, period: Duration) -> Self {
        self.strategy.period = Some(period);
        self
    }

    /// Stops an input or split from holding back the watermark once it has been silent for `timeout`
    /// of processing time. Time in which the task would not have read it does not count.
    ///
    /// Silence is checked every [period](Self::periodic), or else every 200 ms (every `timeout`,
    /// if that is shorter), so it is noticed up to three checks late.
    #[must_use]
    pub fn idle_after(mut self, timeout: Duration) -> Self {
        self.strategy.idle_after = Some(timeout);
        self
    }

    /// Guards against a clock that is steadily wrong: a timestamp or watermark that is more than `limit` ahead of
    /// processing time does not move the watermark, and so makes no other record late.
    ///
    /// Such a record still goes on, and is [counted](crate::Report::records_ahead). An input that gives
    /// only those is silent, so with several inputs set [`idle_after`](Self::idle_after) too. There is
    /// no limit by default, since with one, results depend on when the task runs.
    #[must_use]
    pub fn max_ahead(mut self, limit: Duration) -> Self {
        self.strategy.max_ahead = Some(limit);
        self
    }

    /// Aligns watermarks: pauses a split or input whose watermark is more than `drift` ahead of the least.
    /// A replay then keeps open only the windows of that much time.
    ///
    /// The least is taken over all sources and inputs that set this, in one task, driver or
    /// [job](crate::Job). Those that are idle or have no more in this run do not count, nor does a broadcast
    /// side. One that is silent pauses the others, so live input needs [`idle_after`](Self::idle_after) too.
    ///
    /// A source is not polled while all its active splits are paused. To pause only some, it must ask
    /// [`is_paused`](crate::SourceContext::is_paused). A paused [input](crate::input) fills up and then
    /// blocks its sender, so feed each from a thread of its own.
    #[must_use]
    pub fn max_drift(mut self, drift: Duration) -> Self {
        self.strategy.max_drift = Some(drift);
        self
    }

    /// Lets the last windows of a quiet stream fire. Once every input has been silent for `silence`,
    /// the watermark is where it stood plus the time that has passed, until the next record.
    ///
    /// If records were only delayed, they are then late. Silence is checked as for
    /// [`idle_after`](Self::idle_after).
    #[must_use]
    pub fn advance_when_silent(mut self, silence: Duration) -> Self {
        self.strategy.advance_after = Some(silence);
        self
    }
}
