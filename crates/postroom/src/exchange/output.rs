//! The sending end of an exchange.
//!
//! Invariant: a barrier or watermark is queued for every lane at once, and lanes are flushed each
//! by itself. Otherwise a task could wait for room in a lane whose reader waits for that barrier.
//!
//! Records that one read of input causes are kept back, and handed over together. Keeping one back asks
//! for another turn, which flushes before it reads or sleeps, so none waits for a later one to arrive.
//! It also sets an alarm, whose mail ends a read that has turned slow.

use std::convert::Infallible;
use std::mem;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use super::route::AnyFindTask;
use super::{FindTask, Outbox, Pace, Partitioner, RecordAfterEnd, Refusal};
use crate::checkpoint::Barrier;
use crate::operator::{Context, Element, Introspect, Operator, Private, TaskContext};
use crate::runtime::RecordId;
use crate::state::KeyRouter;

const LONGEST_WAIT: Duration = Duration::from_millis(2);

/// One task's end of an exchange, for [`send_to`](crate::Stream::send_to). Made by
/// [`Wiring::output`](crate::Wiring::output).
#[derive(derive_more::Debug)]
#[debug("Output({:?})", self.name)]
#[must_use = "an output does nothing until a stream is sent to it"]
pub struct Output<T> {
    pub(crate) name: String,
    pub(crate) writer: RecordWriter<T>,
}

pub(crate) struct RecordWriter<T, F: ?Sized = AnyFindTask<T>> {
    lanes: Vec<Outbox<T>>,
    partitioner: Partitioner<T, F>,
    router: KeyRouter,
    turn: usize,
    pace: Pace,
    /// Some lane has more records than may be kept back.
    is_full: bool,
    /// A record has been kept back since the last flush.
    is_keeping: bool,
    /// It was restored as idle, and says so only once its source has opened, which may end that.
    was_idle: bool,
}

impl<T: Send + 'static, F: ?Sized> RecordWriter<T, F> {
    pub(crate) fn new(
        lanes: Vec<Outbox<T>>,
        partitioner: Partitioner<T, F>,
        router: KeyRouter,
        turn: usize,
    ) -> Self {
        Self {
            lanes,
            partitioner,
            router,
            turn,
            pace: Pace::default(),
            is_full: false,
            is_keeping: false,
            was_idle: false,
        }
    }

    pub(crate) fn is_broadcast(&self) -> bool {
        matches!(self.partitioner, Partitioner::Broadcast(_))
    }

    pub(crate) fn is_forward(&self) -> bool {
        matches!(self.partitioner, Partitioner::Forward)
    }

    fn tell_all(&mut self, element: impl Fn() -> Element<T>) {
        self.lanes.iter_mut().for_each(|lane| lane.add(element()));
    }

    #[inline(never)]
    fn flush(&mut self, cx: &TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        if mem::take(&mut self.is_full) | mem::take(&mut self.is_keeping) {
            self.pace.note_handover(cx.monotonic());
        }
        let mut has_backlog = false;
        for lane in &mut self.lanes {
            match lane.poll_flush(self.pace.most, cx.waker()) {
                Poll::Ready(Ok(())) => {}
                Poll::Pending | Poll::Ready(Err(Refusal::Stopped)) => has_backlog = true,
                Poll::Ready(Err(Refusal::RecordAfterEnd)) => {
                    return Poll::Ready(Err(RecordAfterEnd.into()));
                }
            }
        }
        if has_backlog { Poll::Pending } else { Poll::Ready(Ok(())) }
    }
}

impl<T: Send + 'static, F: FindTask<T> + ?Sized> Operator for RecordWriter<T, F> {
    type In = T;
    type Out = Infallible;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        let tasks = self.lanes.len();
        let lane = match &self.partitioner {
            _ if tasks == 1 => 0,
            Partitioner::ByKey(find) => find(&record, &mut self.router, tasks)?,
            Partitioner::Broadcast(copy) => {
                for lane in &mut self.lanes[1..] {
                    self.is_full |= lane.relay(copy(&record), cx);
                }
                0
            }
            Partitioner::Forward | Partitioner::RoundRobin => {
                self.turn = (self.turn + 1) % tasks;
                self.turn
            }
        };
        self.is_full |= self.lanes[lane].relay(record, cx);
        Ok(())
    }

    /// Sends the watermark and idleness again, since the receiver does not checkpoint them.
    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        if cx.watermark() > Timestamp::MIN {
            self.on_watermark(cx)?;
        }
        self.was_idle = cx.is_idle();
        Ok(())
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.tell_all(|| Element::Watermark(cx.watermark()));
        Ok(())
    }

    fn on_idleness(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.was_idle = false;
        self.tell_all(|| if cx.is_idle() { Element::Idle } else { Element::Active });
        Ok(())
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        // Only a read that goes on may keep records back. Outside one, a record is named only
        // during a stall.
        if self.is_full || cx.record_id() == RecordId::NONE || !cx.task.rt.flow.reads_on() {
            if self.was_idle && cx.is_chain_open() {
                self.on_idleness(&mut cx.at(None))?;
            }
            return self.flush(&cx.at(None));
        }
        if !mem::replace(&mut self.is_keeping, true) {
            cx.task.rt.flow.run_again();
            cx.at(None).wake_after(LONGEST_WAIT);
        }
        Poll::Ready(Ok(()))
    }

    /// A closed lane counts as every later barrier.
    fn finish(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        ready!(self.poll_ready(cx))?;
        self.lanes.iter().for_each(Outbox::end);
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.lanes.iter_mut().for_each(|lane| lane.close(cx));
        Ok(())
    }

    fn introspect(&self) -> Option<&dyn Introspect> {
        Some(self)
    }

    fn pass_barrier(&mut self, barrier: Barrier, _: Private) -> bool {
        self.tell_all(|| Element::Barrier(barrier));
        // What is left is flushed again in the next turn, with the task's waker.
        let flushes = self.lanes.iter_mut().map(|it| it.poll_flush(self.pace.most, Waker::noop()));
        flushes.filter(|flush| !matches!(flush, Poll::Ready(Ok(())))).count() > 0
    }
}

impl<T, F: ?Sized> Introspect for RecordWriter<T, F> {
    fn unsent(&self) -> usize {
        self.lanes
            .iter()
            .map(|lane| lane.items.iter().filter(|item| item.is_record()).count())
            .sum()
    }
}
