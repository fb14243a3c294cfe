//! The answer to a call, for as long as it is known to be on its actor's thread.

use std::fmt;
use std::marker::PhantomData;

use crate::reply::{ReplyError, Responder};

/// Answers a call from the actor's own thread. Dropping it fails the call.
///
/// It is not `Send`, so an actor that holds it and blocks on the caller is certain to be in a
/// [deadlock](ReplyError::Deadlock). To answer from another thread, [`detach`](Self::detach) it.
///
/// ```
/// # use postroom_mailbox::{Actor, Address, ReplyError};
/// fn compute<A: Actor>(actor: &Address<A>) -> Result<u64, ReplyError> {
///     let call = actor.ask_later(|_, responder, _| {
///         let responder = responder.detach();
///         std::thread::spawn(move || responder.send(42));
///         Ok(())
///     });
///     call.wait()
/// }
/// ```
pub struct LocalResponder<T>(Responder<T>, PhantomData<*const ()>);

impl<T> LocalResponder<T> {
    pub(super) fn new(responder: Responder<T>) -> Self {
        Self(responder, PhantomData)
    }

    /// Answers.
    pub fn send(self, value: T) {
        self.0.send(value);
    }

    /// Fails the call.
    pub fn fail(self, error: ReplyError) {
        self.0.fail(error);
    }

    /// Whether anyone still waits for the answer.
    pub fn is_wanted(&self) -> bool {
        self.0.is_wanted()
    }

    /// A responder for any thread. The caller then no longer counts as waiting for this actor.
    pub fn detach(self) -> Responder<T> {
        self.0.detach();
        self.0
    }
}

impl<T> fmt::Debug for LocalResponder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalResponder").finish_non_exhaustive()
    }
}
