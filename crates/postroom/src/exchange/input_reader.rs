//! Reads a task's input lanes as the head of its chain, each in its turn.

use std::convert::Infallible;
use std::hint;
use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, LaneControl, ReplyError};

use super::{Backlog, Closing, Input, Item, RecordAfterEnd};
use crate::chain::{Read, ReadRequest};
use crate::event_time::{EventTime, InputId, TimeOf, TimeSignal, Watermarks};
use crate::operator::{Context, Element, Introspect, Operator, TaskContext};
use crate::runtime::{Downstream, Plan, RecordId, StagePlan};
use crate::source::{NewInput, Outflow, Reader, TimestampAssigner};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::Inputs;

const NO_CHECKPOINTS: &str =
    "the task keeps no checkpoints to cover the record; build it with `checkpoints`";

struct Lane<T> {
    input: Input<T>,
    control: LaneControl,
    open: bool,
}

pub(crate) struct InputReader<T, F> {
    lanes: Vec<Lane<T>>,
    /// The lane to read first. It moves on after every read, so that no lane starves the others.
    next: usize,
    /// Some lane closed without ending for good.
    interrupted: bool,
    time_of: F,
    assigner: TimestampAssigner,
    /// Other tasks of its job feed the lanes.
    is_exchange: bool,
    /// `None` if the lanes have a fixed capacity.
    backlog: Option<Box<Backlog>>,
}

impl<T: Send + 'static, F: TimeOf<T>> InputReader<T, F> {
    pub(crate) fn new(
        inputs: impl IntoIterator<Item = Input<T>>,
        EventTime { time_of, strategy }: EventTime<F>,
        is_exchange: bool,
    ) -> Self {
        let lane = |input: Input<T>| Lane { control: input.lane.control(), input, open: true };
        let lanes: Vec<_> = inputs.into_iter().map(lane).collect();
        let watermarks = if is_exchange { Watermarks::of_exchange } else { Watermarks::of_lanes };
        let assigner = TimestampAssigner::new(watermarks(strategy, lanes.len()));
        let is_bounded_by_time = lanes.iter().any(|lane| lane.input.is_bounded_by_time);
        let backlog = is_bounded_by_time.then(|| {
            Box::new(Backlog::new(lanes.iter().map(|lane| lane.control.clone()).collect()))
        });
        Self { time_of, assigner, lanes, next: 0, interrupted: false, is_exchange, backlog }
    }

    /// The plan of a chain that starts with this reader.
    pub(crate) fn plan(&self) -> Plan {
        let mut plan = Plan::reading(
            self.lanes.iter().map(|it| it.control.clone()).collect(),
            self.assigner.watermarks.strategy(),
        );
        plan.readers = self.lanes.iter().map(|lane| lane.input.readers.clone()).collect();
        plan
    }

    /// Reads each lane once, and counts the elements off `left`.
    #[inline(always)]
    fn read_lanes(
        &mut self,
        stopping: bool,
        left: &mut u32,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) -> Read {
        let mut any_open = false;
        for _ in 0..self.lanes.len() {
            let id = InputId::new(self.next);
            self.next = if self.next + 1 < self.lanes.len() { self.next + 1 } else { 0 };
            if !self.lanes[id.index()].open {
                continue;
            }
            any_open = true;
            let before = *left;
            match self.read_lane(id, left, out) {
                Some(Read::Barrier(_, barrier)) if self.is_exchange && barrier.is_last() => {
                    (self.lanes[id.index()].open, self.interrupted) = (false, true);
                    return Read::LastBarrier(id);
                }
                Some(read) => return read,
                None => {}
            }
            let lane = &self.lanes[id.index()];
            // A job hears of a failure from the task that had it, and then cancels the others.
            let is_orphaned =
                || self.is_exchange && lane.input.closing.get() == Closing::Unexplained;
            if *left == before
                && !lane.control.is_paused()
                && lane.input.lane.is_exhausted()
                && !is_orphaned()
            {
                return self.close_lane(id, stopping, &mut out.lend());
            }
        }
        match (any_open, self.interrupted) {
            (true, _) => Read::CaughtUp,
            (false, true) => Read::Interrupted,
            (false, false) => Read::Ended,
        }
    }

    /// Reads what one lane holds now. Returns `None` if that was all of it, and the turn goes on.
    #[inline(always)]
    fn read_lane(
        &mut self,
        id: InputId,
        left: &mut u32,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) -> Option<Read> {
        self.assigner.begin_run();
        let Self { lanes, assigner, time_of, .. } = self;
        let (mut items, mut records) = (lanes[id.index()].input.lane.drain(), 0);
        let read = loop {
            if let Some(Item::Record(record, given, origin)) = items.next_if(Item::is_record) {
                if origin == RecordId::NONE {
                    out.rt.failure.next_record();
                } else {
                    out.rt.failure.set_record(origin);
                }
                if let Some(it) = assigner.try_pass_record(record, time_of, given, out) {
                    hint::cold_path();
                    assigner.pass_record(id, it, &mut out.lend());
                }
                records += 1;
            } else {
                hint::cold_path();
                let Some(item) = items.next() else { break None };
                if let Some(read) = Self::take_other(item, id, assigner, time_of, &mut out.lend()) {
                    break Some(read);
                }
            }
            *left -= 1;
            if *left == 0 || out.rt.flow.must_stop_reading() {
                break Some(Read::More);
            }
        };
        out.count_records(records);
        read
    }

    /// Handles any item but a plain record. Returns what ends the read, if it does.
    #[inline(never)]
    fn take_other(
        item: Item<T>,
        id: InputId,
        assigner: &mut TimestampAssigner,
        time_of: &F,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) -> Option<Read> {
        let urgent = |read, assigner: &TimestampAssigner| {
            assigner.note_urgent_taken(id);
            Some(read)
        };
        let mut signal = |signal| assigner.signal(id, signal, &mut out.context());
        match item {
            Item::Signal(Element::Watermark(time)) => signal(TimeSignal::Watermark(time)),
            Item::Signal(Element::Idle) => signal(TimeSignal::Idle),
            Item::Signal(Element::Active) => signal(TimeSignal::Active),
            Item::Signal(Element::Barrier(barrier)) => {
                return urgent(Read::Barrier(id, barrier), assigner);
            }
            Item::Signal(Element::CancelBarrier(id)) => {
                return urgent(Read::CancelBarrier(id), assigner);
            }
            Item::Call(call) => return urgent(Read::Call(*call), assigner),
            Item::Tracked(record, receipt) => {
                let time = time_of.time_of(&record);
                out.rt.failure.next_record();
                assigner.pass_record(id, (record, time), out);
                out.count_records(1);
                if out.rt.settings.checkpointed {
                    out.rt.receipts.add(receipt);
                } else {
                    receipt.fail(ReplyError::Refused(NO_CHECKPOINTS.to_owned()));
                }
            }
            Item::Record(..) | Item::Signal(Element::Record(..)) => {
                unreachable!("a record is no other item")
            }
        }
        None
    }

    fn close_lane(
        &mut self,
        id: InputId,
        stopping: bool,
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) -> Read {
        let lane = &mut self.lanes[id.index()];
        lane.open = false;
        let ended = match lane.input.closing.get() {
            Closing::Ended => !out.context().ends_only_this_run(),
            _ if stopping => false,
            Closing::Suspended => false,
            Closing::Unexplained => !out.rt.settings.checkpointed,
        };
        if ended {
            self.assigner.watermarks.end(id, |signal| out.context().originate(signal));
        }
        self.interrupted |= !ended;
        Read::Closed { input: id, cut_short: stopping && !ended }
    }

    /// For an exchange that had ended in the restored checkpoint.
    fn end_restored_lanes(&mut self) -> Result<(), RecordAfterEnd> {
        for Lane { input, control, .. } in &mut self.lanes {
            input.closing.raise_to(Closing::Ended);
            // Its sender may have opened first. From here on, the sender is refused and says so.
            control.quiesce();
            if input.lane.drain().any(|item| item.is_record()) {
                return Err(RecordAfterEnd);
            }
        }
        Ok(())
    }
}

impl<T: Send + 'static, F: TimeOf<T>> Reader for InputReader<T, F> {
    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        mut out: Outflow<'_, impl Downstream<T>>,
    ) -> Result<Read, BoxError> {
        let mut left = request.budget;
        let read = self.read_lanes(request.stopping, &mut left, &mut out);
        if let Some(backlog) = &mut self.backlog {
            backlog.note_read(request.budget - left, out.rt.settings.clock.monotonic());
        }
        Ok(read)
    }

    fn assigner(&mut self) -> &mut TimestampAssigner {
        &mut self.assigner
    }

    fn confirm_end(&mut self, _: bool, cx: TaskContext<'_>) -> Result<Read, BoxError> {
        for (index, Lane { input, .. }) in self.lanes.iter_mut().enumerate() {
            match input.lane.drain().next() {
                Some(Item::Record(..) | Item::Tracked(..)) => {
                    return Err(NewInput::new(Some(format!("input {index}")), &cx).into());
                }
                Some(Item::Call(call)) => return Ok(Read::Call(*call)),
                Some(Item::Signal(_)) => return Ok(Read::More),
                None => {}
            }
        }
        let has_ended = self.lanes.iter().all(|it| it.input.lane.is_exhausted());
        Ok(if has_ended { Read::Ended } else { Read::CaughtUp })
    }
}

impl<T: Send + 'static, F: TimeOf<T>> Operator for InputReader<T, F> {
    type In = Infallible;
    type Out = T;

    fn on_record(&mut self, record: Infallible, _: &mut Context<'_, T>) -> Result<(), BoxError> {
        match record {}
    }

    fn open(&mut self, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        if self.is_exchange && cx.has_input_ended() {
            self.end_restored_lanes()?;
        }
        let urgent = self.lanes.iter().map(|lane| lane.input.urgent.clone());
        self.assigner.open(urgent.collect(), &mut cx.task)?;
        self.assigner.end_saved_silence(cx);
        Ok(())
    }

    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        let held = |id: InputId| {
            let Lane { control, open, .. } = &self.lanes[id.index()];
            !open || control.is_paused() || control.queued() > 0
        };
        self.assigner.on_timer(timer, held, cx);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.assigner.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.assigner.restore(cx)
    }

    fn introspect(&self) -> Option<&dyn Introspect> {
        Some(self)
    }

    fn end_input(&mut self, cx: &mut Context<'_, T>) -> Poll<Result<(), BoxError>> {
        self.assigner.end_input(cx);
        Poll::Ready(Ok(()))
    }
}

impl<T, F> Introspect for InputReader<T, F> {
    fn list_inputs(&self, StagePlan { name, lanes, .. }: &StagePlan, inputs: &mut Inputs<'_>) {
        for (index, lane) in self.lanes.iter().enumerate() {
            let (figures, queued) =
                (self.assigner.figures(InputId::new(index)), lane.control.queued());
            inputs.add(
                format_args!("{name}[{index}]"),
                figures,
                Some((lanes.start + index, queued)),
            );
        }
    }
}
