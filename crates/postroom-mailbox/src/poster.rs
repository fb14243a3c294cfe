//! The posting end of a mailbox's control lane.

use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::lane::SendError;
use crate::sync::{Gate, MailFlag, channel};

pub(crate) struct ControlLane<M> {
    pub(crate) gate: Gate,
    pub(crate) flag: MailFlag,
    pub(crate) ordinary: channel::Sender<M>,
    pub(crate) urgent: channel::Sender<M>,
}

/// Posts mail to a [`Mailbox`](crate::Mailbox), from any thread. Dropping it does nothing.
///
/// Posting never blocks, so backpressure cannot keep out a notice or a cancel. In return the
/// control lane has no bound: whatever grows with the input belongs in a [lane](crate::lane()).
pub struct Poster<M>(pub(crate) Arc<ControlLane<M>>);

impl<M> Poster<M> {
    /// Posts mail that runs in order of posting, in the next turn.
    ///
    /// # Errors
    /// If the mailbox is quiesced or closed.
    pub fn post(&self, mail: M) -> Result<(), SendError<M>> {
        self.push(&self.0.ordinary, mail)
    }

    /// Posts mail that passes all ordinary mail, even in the middle of a turn.
    ///
    /// # Errors
    /// If the mailbox is quiesced or closed.
    pub fn post_urgent(&self, mail: M) -> Result<(), SendError<M>> {
        self.push(&self.0.urgent, mail)
    }

    fn push(&self, queue: &channel::Sender<M>, mail: M) -> Result<(), SendError<M>> {
        if !self.0.gate.enter() {
            return Err(SendError::Closed(mail));
        }
        let pushed = queue.send(mail);
        self.0.gate.leave();
        self.0.flag.raise();
        pushed.map_err(|refused| SendError::Closed(refused.0))
    }

    /// A waker that posts `mail()` each time it is woken. This is how a
    /// [`TimerService`](crate::TimerService) gets its firings into the mailbox.
    pub fn waker(&self, mail: fn() -> M) -> Waker
    where
        M: Send + 'static,
    {
        Waker::from(Arc::new(PostOnWake { poster: self.clone(), mail }))
    }
}

struct PostOnWake<M> {
    poster: Poster<M>,
    mail: fn() -> M,
}

impl<M> Wake for PostOnWake<M> {
    fn wake(self: Arc<Self>) {
        // A mailbox that takes no more mail has nobody to wake.
        let _ = self.poster.post((self.mail)());
    }
}

impl<M> Clone for Poster<M> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<M> fmt::Debug for Poster<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Poster").field("closed", &self.0.gate.is_closed()).finish_non_exhaustive()
    }
}
