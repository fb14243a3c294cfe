//! Sources: input that the task thread polls.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::TimestampAssigner;
use crate::checkpoint::CheckpointNotice;
use crate::event_time::{Split, Splits};
#[cfg(doc)]
use crate::operator::Operator;
use crate::operator::{Private, TaskContext};
use crate::state::{RestoreContext, SnapshotContext};

/// A source's answer to one poll.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next<T> {
    /// A record.
    Record(T),
    /// A record with a timestamp, for [`EventTime::given`](crate::EventTime::given).
    RecordAt(T, Timestamp),
    /// No further record has a timestamp at or below this one.
    Watermark(Timestamp),
    /// Like [`Pending`](Self::Pending), and each split is idle until its next record or watermark.
    Idle,
    /// Nothing yet. The source has set a timer, or handed on [`TaskContext::waker`].
    Pending,
    /// Like [`Pending`](Self::Pending), but a record is known to be on its way. So the wait is not
    /// silence, and a source that is [merged](crate::Stream::union) with this one does not run ahead.
    Fetching,
    /// The source has no more. After a restore it is polled again, in case it has gained some.
    End,
}

/// Input that the task thread polls, between its other work.
///
/// For exactly-once results a source must save its position, and replay from it. Hooks not
/// described here are as on [`Operator`].
///
/// ```
/// use postroom::{BoxError, EventTime, Next, RestoreContext, SnapshotContext, Source, SourceContext, Stream};
///
/// struct Countdown(u32);
///
/// impl Source for Countdown {
///     type Out = u32;
///
///     fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<u32>, BoxError> {
///         let Some(next) = self.0.checked_sub(1) else { return Ok(Next::End) };
///         self.0 = next;
///         Ok(Next::Record(next))
///     }
///
///     fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
///         Ok(cx.save("left", &self.0)?)
///     }
///
///     fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
///         self.0 = cx.load("left")?.unwrap_or(self.0);
///         Ok(())
///     }
/// }
///
/// let numbers = Stream::from_source(Countdown(3), EventTime::given());
/// assert_eq!(numbers.for_each("print", |n| Ok(println!("{n}"))).build()?.run()?.records(), 3);
/// # Ok::<(), postroom::TaskError>(())
/// ```
///
/// To see that it replays, run it in a [`Simulation`](crate::testing::Simulation).
#[allow(unused_variables, clippy::missing_errors_doc)]
pub trait Source: 'static {
    /// The records that it gives.
    type Out: 'static;

    /// Gives the next element. It must not block, or timers and checkpoints wait with it.
    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<Self::Out>, BoxError>;

    /// Whether it is known to come to an [end](Next::End) by itself. On a
    /// [broadcast](crate::KeyedStream::process_with_broadcast) side, such a source is read to that end
    /// before any record. Any other is read until it is first [pending](Next::Pending).
    fn has_end(&self) -> bool {
        false
    }

    /// Whether each of several tasks can read its own [share](TaskContext::share) of the input, and take over
    /// another share after a restore. If not, only one thread of a [parallel](crate::Job::parallel) chain reads it.
    fn reads_its_share(&self) -> bool {
        false
    }

    /// The [`idle_after`](crate::EventTime::idle_after) to use if the program gives none. It suits a source
    /// that can tell a split which is caught up from one with a [backlog](SourceContext::set_backlog).
    fn idle_after(&self) -> Option<Duration> {
        None
    }

    /// See [`Operator::open`].
    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::on_timer`]. The source is polled again afterwards.
    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Says for people where the record that was given last is, such as a file and a line. It is asked
    /// only when that record has failed the task, or is [skipped](crate::Stream::skipping).
    fn last_position(&self) -> Option<String> {
        None
    }

    /// Saves the position. It is called between two polls.
    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::restore`].
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_complete`].
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_aborted`].
    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::close`].
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether a poll might wait, which only a user's iterator can.
    #[doc(hidden)]
    fn may_block(&self, _: Private) -> bool {
        false
    }
}

/// A [`TaskContext`], and a source's splits.
///
/// A source whose records come from several places should open a [`Split`] for each. Each then has
/// its own watermark and idleness, and the source's watermark is the least of those not idle.
///
/// ```
/// use postroom::{BoxError, EventTime, Next, Source, SourceContext, Split, Stream, Timestamp};
///
/// /// Records as (partition, time), in the order in which they were fetched.
/// struct Partitions(std::vec::IntoIter<(usize, i64)>, Vec<Split>);
///
/// impl Source for Partitions {
///     type Out = i64;
///
///     fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
///         Ok(self.1 = vec![cx.open_split("east"), cx.open_split("west")])
///     }
///
///     fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
///         let Some((partition, time)) = self.0.next() else { return Ok(Next::End) };
///         cx.select(self.1[partition]);
///         Ok(Next::Record(time))
///     }
/// }
///
/// let source = Partitions(vec![(0, 9000), (1, 10)].into_iter(), Vec::new());
/// let report = Stream::from_source(source, EventTime::of(|time: &i64| Timestamp::from_millis(*time)))
///     .key_by(|_| ())
///     .window(postroom::Tumbling::of(std::time::Duration::from_secs(1)))
///     .reduce("latest", i64::max)
///     .for_each("print", |latest| Ok(println!("{latest:?}")))
///     .build()?
///     .run()?;
/// assert_eq!(report.late_records(), 0); // The east, far ahead, did not make the west late.
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("SourceContext({:?})", self.name())]
pub struct SourceContext<'a> {
    pub(crate) task: TaskContext<'a>,
    pub(crate) splits: &'a mut Splits,
    pub(crate) assigner: &'a mut TimestampAssigner,
}

impl SourceContext<'_> {
    /// Opens a split and [selects](Self::select) it. It holds back the watermark from now on.
    ///
    /// In [`Source::open`], a split whose name was open in the restored snapshot gets its watermark
    /// back. Those that are not opened again there are closed.
    pub fn open_split(&mut self, name: &str) -> Split {
        self.assigner.begin_run();
        self.splits.selected = self.splits.open(name, &mut self.assigner.watermarks);
        Split(self.splits.selected)
    }

    /// Says which split the records and watermarks are of, from this poll's answer on.
    #[inline]
    pub fn select(&mut self, split: Split) {
        if std::mem::replace(&mut self.splits.selected, split.0) != split.0 {
            self.assigner.begin_run();
        }
    }

    /// Closes a split, after this poll's answer. A source that has closed them all is idle.
    pub fn close_split(&mut self, split: Split) {
        self.assigner.begin_run();
        self.splits.close(split.0);
    }

    /// Says whether a split has records that the source has not got to. While it has, its silence
    /// does not make it [idle](crate::EventTime::idle_after).
    pub fn set_backlog(&mut self, split: Split, waiting: bool) {
        self.splits.set_backlog(split.0, waiting);
    }

    /// Makes every idle split hold back the watermark again, until it has been silent anew.
    pub fn resume_splits(&mut self) {
        self.assigner.begin_run();
        self.splits.resume(&mut self.assigner.watermarks);
    }

    /// Whether every split is idle.
    pub fn is_idle(&self) -> bool {
        self.task.state().idle
    }

    /// How far a split has come in event time. Reading the one that lags keeps state small.
    #[inline]
    pub fn watermark_of(&self, split: Split) -> Timestamp {
        self.assigner.watermarks.watermark_of(split.0)
    }

    /// Whether a split is [too far ahead](crate::EventTime::max_drift), and should not be read for now.
    /// An idle split never is, and a paused one does not go idle.
    ///
    /// A source that has nothing else answers [`Next::Pending`], and is polled again when a split may go on.
    /// [`Next::Fetching`] then means the same, unless a split that is not paused has a
    /// [backlog](Self::set_backlog). If the other splits will give no more in this run, as at the
    /// [end of a scheduled run](Self::suspends_at_end), it must read the paused ones all the same.
    #[inline]
    pub fn is_paused(&self, split: Split) -> bool {
        self.assigner.watermarks.limit < Timestamp::MAX && self.assigner.tell_if_paused(split.0)
    }

    /// Whether other tasks read the whole of this input too, as on a broadcast side. A source whose
    /// input can be read only once must then fail.
    pub fn is_replicated(&self) -> bool {
        self.task.rt.is_replicated(self.task.stage)
    }

    /// Whether it feeds only [broadcast](crate::KeyedStream::process_with_broadcast) sides, which need
    /// the whole of an input that other sources read a part of.
    pub fn is_broadcast(&self) -> bool {
        self.task.rt.plan.is_broadcast_source(self.task.stage)
    }

    /// Whether the task is to [suspend at the end](crate::Pipeline::suspend_at_end) of what is there. A
    /// source that would wait for more should then [end](Next::End) instead.
    pub fn suspends_at_end(&self) -> bool {
        self.task.rt.plan.suspends_at_end
    }

    /// Whether the program is [skipping](crate::Stream::skipping) records by their numbers. A source that
    /// replays in another order must then fail, or other records would be lost.
    pub fn skips_by_number(&self) -> bool {
        !self.task.rt.plan.stages[self.task.stage].skips.is_empty()
    }

    /// Counts a record that could not be read, for [`Report`](crate::Report::bad_records).
    pub fn count_bad_record(&mut self) {
        self.task.state_mut().progress.bad_records += 1;
    }
}

impl<'a> Deref for SourceContext<'a> {
    type Target = TaskContext<'a>;

    #[inline]
    fn deref(&self) -> &TaskContext<'a> {
        &self.task
    }
}

impl DerefMut for SourceContext<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.task
    }
}
