//! What one task has for an input of another, and has not been able to send yet.

use std::collections::VecDeque;
use std::task::{Poll, Waker, ready};

use postroom_mailbox::SendError;

use super::{Closing, InputSender, Item};
use crate::operator::{Context, Element, TaskContext};

#[derive(Debug, thiserror::Error)]
#[error(
    "a record was sent to tasks that had finished in the restored checkpoint; start without that \
     checkpoint, or rename their operators"
)]
pub(crate) struct RecordAfterEnd;

/// Dropping it without [closing](Self::close) it tells the other task that this one has failed.
pub(crate) struct Outbox<T> {
    sender: InputSender<T>,
    /// The item being sent, and those behind it.
    sending: Option<Item<T>>,
    queued: VecDeque<Item<T>>,
}

impl<T: Send + 'static> Outbox<T> {
    pub(crate) fn new(sender: InputSender<T>) -> Self {
        Self { sender, sending: None, queued: VecDeque::new() }
    }

    /// Returns whether it went at once. If not, it waits for [`poll_flush`](Self::poll_flush).
    #[inline]
    pub(crate) fn send(&mut self, element: Element<T>) -> bool {
        self.send_item(Item::Element(element))
    }

    /// Like [`send`](Self::send), for the record that is being handled, with its origin.
    #[inline]
    pub(super) fn relay<Out>(&mut self, record: T, cx: &mut Context<'_, Out>) -> bool {
        self.send_item(Item::Relayed(record, cx.timestamp(), cx.record_id().stale()))
    }

    #[inline]
    fn send_item(&mut self, item: Item<T>) -> bool {
        if self.sending.is_some() {
            self.queued.push_back(item);
        } else if let Err(refused) = self.sender.lane.try_send(item) {
            self.sending = Some(refused.into_inner());
        }
        self.sending.is_none()
    }

    /// An error hands back one element that the input will never take. More may be waiting.
    #[inline]
    pub(super) fn poll_flush(&mut self, waker: &Waker) -> Poll<Result<(), SendError<Element<T>>>> {
        while self.sending.is_some() {
            let sent = ready!(self.sender.lane.poll_send(&mut self.sending, waker));
            self.sending = self.queued.pop_front();
            sent.map_err(|error| error.map(Item::into_element))?;
        }
        Poll::Ready(Ok(()))
    }

    /// Whether either side has said that the input is over for good.
    pub(crate) fn has_ended(&self) -> bool {
        self.sender.closing.get() == Closing::Ended
    }

    pub(crate) fn end(&self) {
        self.sender.closing.raise_to(Closing::Ended);
        self.sender.lane.close();
    }

    /// Closes the input in the way that this task is closing.
    pub(crate) fn close(&self, cx: &TaskContext<'_>) {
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
