//! The head of a chain that reads its own input, and gives that input its event time.

use std::convert::Infallible;

use postroom_mailbox::{BoxError, Firing, Schedule, TimerId, Timestamp};

use super::chain::Visit;
use super::node::{Link, Node};
use super::{Call, Chain, Context, Downstream, Operator, Push, ReadRequest, Runtime};
use crate::checkpoint::{Barrier, CheckpointId};
use crate::event_time::{EventTime, InputId, TimeOf, TimeSignal, Watermarks};
use crate::state::{RestoreContext, SnapshotContext};

const WATERMARKS: &str = "postroom.watermarks";

/// Why a head stopped reading.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub enum Read {
    /// There may be more at once.
    More,
    /// There is nothing more for now, and the task will be woken when there is.
    CaughtUp,
    Barrier(InputId, Barrier),
    CancelBarrier(CheckpointId),
    /// One input lane will deliver nothing more. It is cut short if the task closed it by stopping.
    Closed {
        input: InputId,
        cut_short: bool,
    },
    Call(Call),
    /// The input has ended for good.
    Ended,
    /// There is no more input in this run, but a later run may have some.
    Interrupted,
}

/// An operator that takes no records, and reads its own instead.
pub(crate) trait Reader: Operator<In = Infallible> {
    /// Reads at least one element if there is one, and more until the runtime says to stop.
    fn read(
        &mut self,
        request: ReadRequest,
        out: Outflow<'_, impl Downstream<Self::Out>>,
    ) -> Result<Read, BoxError>;
}

/// Where a reader's elements go. Unlike a [`Context`], it knows the type of what follows.
pub(crate) struct Outflow<'a, D> {
    pub(crate) rt: &'a mut Runtime,
    pub(super) stage: usize,
    down: &'a mut D,
}

impl<D> Outflow<'_, D> {
    #[inline]
    pub(crate) fn signal<T>(&mut self, signal: TimeSignal)
    where
        D: Downstream<T>,
    {
        signal_from(&mut Context::new(self.rt, self.stage, self.down, None), signal);
    }

    pub(crate) fn count_records(&mut self, records: u32) {
        self.rt.stages[self.stage].progress.records_read += u64::from(records);
    }
}

#[inline(always)]
fn signal_from<T>(cx: &mut Context<'_, T>, signal: TimeSignal) {
    if let TimeSignal::Watermark(time) = signal {
        let progress = &mut cx.task.state_mut().progress;
        (progress.watermark, progress.forwarded) = (time, time);
    }
    cx.down.signal(signal, cx.task.rt);
}

pub(crate) struct Head<R: Reader>(Node<R>);

impl<R: Reader> Head<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self(Node::new(0, reader))
    }
}

impl<R: Reader> Chain<R::Out> for Head<R> {
    type In = Infallible;

    fn push(&mut self, _: Push<Infallible>, _: &mut impl Downstream<R::Out>, _: &mut Runtime) {}

    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut impl Downstream<R::Out>,
        rt: &mut Runtime,
    ) -> Read {
        let stage = self.0.index;
        self.0
            .run(
                #[inline(always)]
                |reader| reader.read(request, Outflow { rt, stage, down }),
            )
            .unwrap_or_else(|cause| {
                rt.fail(Some(stage), cause);
                Read::More
            })
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<R::Out>, visit: Visit<'_>) {
        assert_eq!(index, self.0.index, "the chain has no such stage");
        visit(&mut Link { node: &mut self.0, down });
    }
}

/// Stamps a reader's records, and follows them with watermarks.
pub(crate) struct Stamper<F> {
    time_of: F,
    pub(crate) watermarks: Watermarks,
    probe: Option<TimerId>,
    /// In this run, a record below this time changes nothing, so most cost one comparison.
    routine_below: Timestamp,
}

impl<F> Stamper<F> {
    pub(crate) fn new(event_time: EventTime<F>, inputs: usize) -> Self {
        let watermarks = Watermarks::new(event_time.rules, inputs);
        Self { time_of: event_time.time_of, watermarks, probe: None, routine_below: Timestamp::MIN }
    }

    #[inline(always)]
    pub(crate) fn record<T>(
        &mut self,
        input: InputId,
        record: T,
        given: Option<Timestamp>,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) where
        F: TimeOf<T>,
    {
        let timestamp = self.time_of.time_of(&record).or(given);
        if timestamp.unwrap_or(Timestamp::MIN) < self.routine_below {
            out.down.record(record, timestamp, out.rt);
        } else {
            self.newsworthy_record(input, record, timestamp, out);
        }
    }

    #[inline(never)]
    fn newsworthy_record<T>(
        &mut self,
        input: InputId,
        record: T,
        timestamp: Option<Timestamp>,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) {
        self.watermarks.before_record(input, |signal| out.signal(signal));
        out.down.record(record, timestamp, out.rt);
        self.routine_below =
            self.watermarks.after_record(input, timestamp, |signal| out.signal(signal));
    }

    /// Must come before each run of records from one input.
    #[inline]
    pub(crate) fn begin_run(&mut self) {
        self.routine_below = Timestamp::MIN;
    }

    pub(crate) fn open<T>(&mut self, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        if let Some(interval) = self.watermarks.rules().probe_interval() {
            self.probe = Some(cx.set_timer(Schedule::fixed_delay(interval, interval), 0)?);
        }
        Ok(())
    }

    /// Returns whether the timer was the probe. `held` is as for [`Watermarks::probe`].
    pub(crate) fn on_timer<T>(
        &mut self,
        timer: &Firing<u64>,
        held: impl Fn(InputId) -> bool,
        cx: &mut Context<'_, T>,
    ) -> bool {
        let own = self.probe == Some(timer.id());
        if own {
            self.watermarks
                .probe(cx.task.rt.idleness_clock(), held, |signal| signal_from(cx, signal));
        }
        own
    }

    pub(crate) fn end_input<T>(&mut self, cx: &mut Context<'_, T>) {
        self.watermarks.end_all(|signal| signal_from(cx, signal));
    }

    pub(crate) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save_reserved(WATERMARKS, &self.watermarks.save())?)
    }

    pub(crate) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(cx.load(WATERMARKS)?.map_or(Ok(()), |saved| self.watermarks.restore(saved))?)
    }
}
