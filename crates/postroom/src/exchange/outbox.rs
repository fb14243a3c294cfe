//! What one task has for an input of another, and has not sent yet.

use std::iter;
use std::task::{Poll, Waker, ready};

use super::{Closing, InputSender, Item};
use crate::operator::{Context, Element, TaskContext};

#[derive(Debug, thiserror::Error)]
#[error(
    "a record was sent to tasks that had finished in the restored checkpoint; start without that \
     checkpoint, or rename their operators"
)]
pub(crate) struct RecordAfterEnd;

/// Why an input will never take what was left for it.
pub(super) enum Refusal {
    RecordAfterEnd,
    /// Its task has stopped, and the job is about to cancel this one.
    Stopped,
}

/// Dropping it without [closing](Self::close) it tells the other task that this one has failed.
///
/// Aligned because one thread makes the outboxes of all tasks, side by side, and each record writes to one.
#[repr(align(128))]
pub(crate) struct Outbox<T> {
    sender: InputSender<T>,
    pub(super) items: Vec<Item<T>>,
    /// How many items may be kept back. The lane has room for them, so they count as in it.
    allowance: usize,
}

impl<T: Send + 'static> Outbox<T> {
    pub(crate) fn new(sender: InputSender<T>) -> Self {
        Self { sender, items: Vec::new(), allowance: 0 }
    }

    pub(super) fn add(&mut self, element: Element<T>) {
        self.items.push(Item::element(element));
    }

    /// Adds the record that is being handled, with its origin. Returns whether a flush is due.
    #[inline(always)]
    pub(super) fn relay<Out>(&mut self, record: T, cx: &mut Context<'_, Out>) -> bool {
        let (timestamp, id) = (cx.timestamp(), cx.record_id().stale());
        // Unlike `push`, this grows the buffer first, and so builds the item in its place.
        self.items.extend(iter::once(record).map(|it| Item::Record(it, timestamp, id)));
        self.items.len() > self.allowance
    }

    /// Sends all its items, and from then on keeps back at most `most`.
    #[inline]
    pub(super) fn poll_flush(&mut self, most: usize, waker: &Waker) -> Poll<Result<(), Refusal>> {
        self.allowance = self.allowance.min(most);
        if self.items.is_empty() {
            return Poll::Ready(Ok(()));
        }
        self.allowance = 0;
        Poll::Ready(match ready!(self.sender.lane.poll_send_batch(&mut self.items, waker)) {
            Ok(room) => {
                self.allowance = room.min(most);
                Ok(())
            }
            Err(_) if self.sender.closing.get() != Closing::Ended => Err(Refusal::Stopped),
            Err(_) if self.items.drain(..).any(|it| it.is_record()) => Err(Refusal::RecordAfterEnd),
            Err(_) => Ok(()),
        })
    }

    pub(crate) fn end(&self) {
        self.sender.closing.raise_to(Closing::Ended);
        self.sender.lane.close();
    }

    /// Closes the input in the way that this task is closing.
    pub(crate) fn close(&mut self, cx: &TaskContext<'_>) {
        // What was kept back goes where the other task will run it, or count it as dropped.
        let _ = self.poll_flush(0, Waker::noop());
        if cx.is_closing_cleanly() {
            let finished = cx.has_finished();
            self.sender.closing.raise_to(if finished {
                Closing::Ended
            } else {
                Closing::Suspended
            });
        }
        self.sender.lane.close();
    }
}
