//! The sink that feeds another task.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::task::{Poll, ready};

use postroom_mailbox::BoxError;

use super::input::{Closing, InputSender, Item};
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::operator::{Context, Element, Operator, TaskContext};
use crate::state::SnapshotContext;

/// A sink that passes records, watermarks, statuses and barriers to an input of another task.
///
/// When that input is full this task stops reading, without blocking. If this task finishes, the
/// input ends; if it suspends, so does the other; if it fails or is cancelled, the other fails.
/// Give each `Forward` an input to itself, or their watermarks and barriers would mix.
pub struct Forward<T> {
    sender: InputSender<T>,
    /// The item being sent, and those behind it.
    sending: Option<Item<T>>,
    queued: VecDeque<Element<T>>,
    barrier: Option<Barrier>,
}

impl<T: Send + 'static> Forward<T> {
    /// A sink that feeds `sender`'s input.
    pub fn to(sender: InputSender<T>) -> Self {
        sender.closing.raise_to(Closing::Failed);
        Self { sender, sending: None, queued: VecDeque::new(), barrier: None }
    }

    #[inline]
    fn queue(&mut self, element: Element<T>) -> Result<(), BoxError> {
        if self.sending.is_none() && self.queued.is_empty() {
            self.sending = Some(Item::Element(element));
        } else {
            self.queued.push_back(element);
        }
        Ok(())
    }
}

impl<T: Send + 'static> Operator for Forward<T> {
    type In = T;
    type Out = Infallible;

    #[inline]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(Element::Record(record, cx.timestamp()))
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(Element::Watermark(cx.watermark()))
    }

    fn on_idleness(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(if cx.is_idle() { Element::Idle } else { Element::Active })
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        while self.sending.is_some() {
            ready!(self.sender.lane.poll_send(&mut self.sending, cx.waker()))
                .map_err(|it| it.map(drop))?;
            self.sending = self.queued.pop_front().map(Item::Element);
        }
        Poll::Ready(Ok(()))
    }

    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        cx: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        self.barrier = Some(*barrier);
        self.poll_ready(cx)
    }

    /// The barrier is queued here, where no other hook can keep the snapshot waiting any more.
    fn snapshot(&mut self, _: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.barrier.take().map_or(Ok(()), |barrier| self.queue(Element::Barrier(barrier)))
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        // A cancellation covers older ones, so a blocked output does not collect them.
        self.queued
            .pop_back_if(|last| matches!(last, Element::CancelBarrier(id) if *id < notice.id()));
        self.queue(Element::CancelBarrier(notice.id()))
    }

    /// The input closes only here, so that a last barrier can follow the final watermark.
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        if cx.is_closing_cleanly() {
            self.sender.closing.raise_to(if cx.has_finished() {
                Closing::Ended
            } else {
                Closing::Suspended
            });
        }
        self.sender.lane.close();
        Ok(())
    }
}

impl<T> fmt::Debug for Forward<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forward").field("to", &self.sender).finish_non_exhaustive()
    }
}
