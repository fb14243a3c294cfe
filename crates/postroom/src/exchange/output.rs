//! The sending end of an exchange.
//!
//! Invariant: a barrier or watermark is queued for every lane at once, and lanes are flushed each
//! by itself. Otherwise a task could wait for room in a lane whose reader waits for that barrier.

use std::convert::Infallible;
use std::task::{Poll, ready};

use postroom_mailbox::{BoxError, Timestamp};

use super::{Outbox, Partitioner, RecordAfterEnd};
use crate::checkpoint::Barrier;
use crate::operator::{Context, Element, Operator, Private, TaskContext};
use crate::state::KeyRouter;

/// One task's end of an exchange, for [`send_to`](crate::Stream::send_to). Made by
/// [`Wiring::output`](crate::Wiring::output).
#[derive(derive_more::Debug)]
#[debug("Output({:?})", self.name)]
#[must_use = "an output does nothing until a stream is sent to it"]
pub struct Output<T> {
    pub(crate) name: String,
    pub(crate) writer: RecordWriter<T>,
}

pub(crate) struct RecordWriter<T> {
    lanes: Vec<Outbox<T>>,
    partitioner: Partitioner<T>,
    router: KeyRouter,
    turn: usize,
    /// Some lane has something waiting.
    backlog: bool,
    /// A task that it sends to has stopped. The job is about to cancel this one.
    stranded: bool,
}

impl<T: Send + 'static> RecordWriter<T> {
    pub(crate) fn new(
        lanes: Vec<Outbox<T>>,
        partitioner: Partitioner<T>,
        router: KeyRouter,
        turn: usize,
    ) -> Self {
        Self { lanes, partitioner, router, turn, backlog: false, stranded: false }
    }

    pub(crate) fn is_broadcast(&self) -> bool {
        matches!(self.partitioner, Partitioner::Broadcast(_))
    }

    fn tell_all(&mut self, element: impl Fn() -> Element<T>) {
        self.lanes.iter_mut().for_each(|lane| self.backlog |= !lane.send(element()));
    }

    #[inline(never)]
    fn flush(&mut self, cx: &TaskContext<'_>) -> Poll<Result<(), BoxError>> {
        self.backlog = self.stranded;
        for lane in &mut self.lanes {
            loop {
                match lane.poll_flush(cx.waker()) {
                    Poll::Ready(Ok(())) => break,
                    Poll::Pending => break self.backlog = true,
                    Poll::Ready(Err(refused)) if lane.has_ended() => {
                        if let Element::Record(..) = refused.into_inner() {
                            return Poll::Ready(Err(RecordAfterEnd.into()));
                        }
                    }
                    Poll::Ready(Err(_)) => (self.stranded, self.backlog) = (true, true),
                }
            }
        }
        if self.backlog { Poll::Pending } else { Poll::Ready(Ok(())) }
    }
}

impl<T: Send + 'static> Operator for RecordWriter<T> {
    type In = T;
    type Out = Infallible;

    #[inline]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        let tasks = self.lanes.len();
        let lane = match &self.partitioner {
            _ if tasks == 1 => 0,
            Partitioner::ByKey(find) => find(&record, &mut self.router, tasks)?,
            Partitioner::Broadcast(copy) => {
                for lane in &mut self.lanes[1..] {
                    self.backlog |= !lane.relay(copy(&record), cx);
                }
                0
            }
            Partitioner::Forward | Partitioner::RoundRobin => {
                self.turn = (self.turn + 1) % tasks;
                self.turn
            }
        };
        self.backlog |= !self.lanes[lane].relay(record, cx);
        Ok(())
    }

    /// Sends the watermark and idleness again, since the receiver does not checkpoint them.
    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        if cx.watermark() > Timestamp::MIN {
            self.on_watermark(cx)?;
        }
        if cx.is_idle() { self.on_idleness(cx) } else { Ok(()) }
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.tell_all(|| Element::Watermark(cx.watermark()));
        Ok(())
    }

    fn on_idleness(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.tell_all(|| if cx.is_idle() { Element::Idle } else { Element::Active });
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        if self.backlog { self.flush(&cx.at(None)) } else { Poll::Ready(Ok(())) }
    }

    /// A closed lane counts as every later barrier.
    fn finish(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        ready!(self.poll_ready(cx))?;
        self.lanes.iter().for_each(Outbox::end);
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.lanes.iter().for_each(|lane| lane.close(cx));
        Ok(())
    }

    fn pass_barrier(&mut self, barrier: Barrier, _: Private) -> bool {
        self.tell_all(|| Element::Barrier(barrier));
        self.backlog
    }
}
