//! The sending end of a lane.

use std::convert::identity;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Lane, SendError, SendTimeoutError, TrySendError};
use crate::sync::{PAUSES, Ticket, block_on, block_until, pause_unless};

/// Sends values into a [lane](crate::lane()), from any thread.
///
/// Clones share the lane. Dropping the last one closes it; what was sent is still received.
pub struct Sender<T> {
    lane: Arc<Lane<T>>,
    /// This sender's place in the queue for room, while it waits.
    ticket: Ticket,
}

impl<T> Sender<T> {
    pub(super) fn new(lane: Arc<Lane<T>>) -> Self {
        lane.state.senders.fetch_add(1, Relaxed);
        Self { lane, ticket: Ticket::default() }
    }

    /// Sends if there is room now.
    ///
    /// # Errors
    /// If the lane is full or closed.
    #[inline(always)]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.lane.queue.push_quickly(value, identity).or_else(|value| self.try_send_slowly(value))
    }

    #[cold]
    fn try_send_slowly(&self, value: T) -> Result<(), TrySendError<T>> {
        if self.lane.queue.push(value)? {
            self.lane.state.wake_reader();
        }
        Ok(())
    }

    /// Sends, blocking while the lane is full.
    ///
    /// # Errors
    /// If the lane is or becomes closed, or if it is full and this thread is its reader.
    #[inline(always)]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.send_as(value, identity)
    }

    /// Like `send(wrap(value))`, and quicker. `wrap` runs under the lane's lock, so it must be no more
    /// than a constructor.
    #[doc(hidden)]
    #[inline(always)]
    pub fn send_as<U>(&self, value: U, wrap: impl Fn(U) -> T) -> Result<(), SendError<T>> {
        match self.lane.queue.push_quickly(value, &wrap) {
            Ok(()) => Ok(()),
            Err(value) => self.send_slowly(wrap(value)),
        }
    }

    #[cold]
    fn send_slowly(&self, mut value: T) -> Result<(), SendError<T>> {
        for _ in 0..PAUSES {
            match self.try_send_slowly(value) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Closed(value)) => return Err(SendError::Closed(value)),
                Err(TrySendError::Full(refused)) => value = refused,
            }
            pause_unless(|| false);
        }
        if self.lane.state.is_read_on_this_thread() {
            return Err(SendError::OwnThread(value));
        }
        let (mut sender, mut value) = (self.clone(), Some(value));
        block_on(|waker| sender.poll_send(&mut value, waker))
    }

    /// Sends each value in turn, blocking while the lane is full. No value waits for the next.
    ///
    /// # Errors
    /// As [`send`](Self::send), with the first value refused. Pass `iterator.by_ref()` to keep
    /// the ones after it.
    pub fn send_all(&self, values: impl IntoIterator<Item = T>) -> Result<(), SendError<T>> {
        values.into_iter().try_for_each(|value| self.send(value))
    }

    /// Sends, blocking for at most `timeout` of real time while the lane is full.
    ///
    /// # Errors
    /// If the lane is or becomes closed, or stays full.
    pub fn send_timeout(&self, value: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        let Err(refused) = self.try_send(value) else { return Ok(()) };
        let (mut sender, mut value) = (self.clone(), Some(refused.into_inner()));
        let deadline = Instant::now().checked_add(timeout);
        let sent = block_until(deadline, |waker| sender.poll_send(&mut value, waker));
        match (sent, value) {
            (Some(Err(closed)), _) => Err(SendTimeoutError::Closed(closed.into_inner())),
            (_, Some(value)) => Err(SendTimeoutError::Timeout(value)),
            (_, None) => Ok(()),
        }
    }

    /// Sends, waiting on any executor while the lane is full. If the future is dropped before it
    /// completes, the value is dropped unsent.
    ///
    /// # Errors
    /// If the lane is or becomes closed.
    pub async fn send_async(&self, value: T) -> Result<(), SendError<T>> {
        let Err(refused) = self.try_send(value) else { return Ok(()) };
        let (mut sender, mut value) = (self.clone(), Some(refused.into_inner()));
        poll_fn(|cx| sender.poll_send(&mut value, cx.waker())).await
    }

    /// Sends the value in `slot`, if any. When the lane is full, leaves it there and wakes
    /// `waker` once there may be room.
    ///
    /// # Errors
    /// If the lane is closed.
    pub fn poll_send(
        &mut self,
        slot: &mut Option<T>,
        waker: &Waker,
    ) -> Poll<Result<(), SendError<T>>> {
        let Some(value) = slot.take() else { return Poll::Ready(Ok(())) };
        let Err(refused) = self.try_send(value) else { return Poll::Ready(Ok(())) };
        self.lane.state.waiting_for_room.register(&mut self.ticket, waker);
        match self.try_send(refused.into_inner()) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(TrySendError::Closed(value)) => Poll::Ready(Err(SendError::Closed(value))),
            Err(TrySendError::Full(value)) => {
                *slot = Some(value);
                Poll::Pending
            }
        }
    }

    /// Sends all of `values` under one lock, and returns how many more would fit. When the lane is
    /// full, leaves the rest there and wakes `waker` once there may be room.
    ///
    /// # Errors
    /// If the lane is closed. What is left in `values` was not sent.
    #[doc(hidden)]
    pub fn poll_send_batch(
        &mut self,
        values: &mut Vec<T>,
        waker: &Waker,
    ) -> Poll<Result<usize, SendError<()>>> {
        let mut room = self.append(values)?;
        if !values.is_empty() {
            self.lane.state.waiting_for_room.register(&mut self.ticket, waker);
            room = self.append(values)?;
        }
        if values.is_empty() { Poll::Ready(Ok(room)) } else { Poll::Pending }
    }

    fn append(&self, values: &mut Vec<T>) -> Result<usize, SendError<()>> {
        let (room, must_wake) = self.lane.queue.append(values).ok_or(SendError::Closed(()))?;
        if must_wake {
            self.lane.state.wake_reader();
        }
        Ok(room)
    }

    /// Closes the lane to every sender. What was sent is still received.
    pub fn close(&self) {
        self.lane.quiesce();
    }

    /// Whether the lane refuses values for good.
    pub fn is_closed(&self) -> bool {
        self.lane.queue.is_closed()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.lane))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let state = &self.lane.state;
        state.waiting_for_room.withdraw(&mut self.ticket);
        if state.senders.fetch_sub(1, AcqRel) == 1 {
            self.lane.quiesce();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("closed", &self.is_closed()).finish_non_exhaustive()
    }
}
