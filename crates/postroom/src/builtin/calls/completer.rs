//! A call's result, given by another thread.

use std::pin::Pin;
use std::task::{Context, Poll};

use postroom_mailbox::{BoxError, Reply, Responder, reply};

/// Makes the two ends of a call that a thread or a callback completes, for
/// [`Stream::map_async`](crate::Stream::map_async).
///
/// ```
/// use postroom::{AsyncCalls, Completer, EventTime, IterSource, Stream};
///
/// let (requests, queue) = std::sync::mpsc::channel::<(u32, Completer<u32>)>();
/// std::thread::spawn(move || queue.iter().for_each(|(n, square)| square.complete(n * n)));
///
/// Stream::from_source(IterSource::new(1..=3), EventTime::given())
///     .map_async("square", AsyncCalls::ordered(8), move |n| {
///         let (completer, completion) = postroom::completer();
///         // If the worker has gone, this drops the completer, which fails the call.
///         drop(requests.send((*n, completer)));
///         completion
///     })
///     .for_each("print", |square| Ok(println!("{square}")))
///     .build()?
///     .run()?;
/// # Ok::<(), postroom::TaskError>(())
/// ```
pub fn completer<T>() -> (Completer<T>, Completion<T>) {
    let (responder, reply) = reply();
    (Completer(responder), Completion(reply))
}

/// Gives a call its result, from any thread. Dropping it fails the call.
#[derive(derive_more::Debug)]
#[debug("Completer({:?})", self.is_wanted())]
pub struct Completer<T>(Responder<Result<T, BoxError>>);

impl<T> Completer<T> {
    /// Ends the call with a result.
    pub fn complete(self, result: T) {
        self.0.send(Ok(result));
    }

    /// Ends the call with an error.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.0.send(Err(error.into()));
    }

    /// Whether a result would still be used: the call has not timed out, nor its task ended.
    pub fn is_wanted(&self) -> bool {
        self.0.is_wanted()
    }
}

/// The error of a call whose [`Completer`] was dropped without a result.
#[derive(Debug, thiserror::Error)]
#[error("its completer was dropped; call `complete` or `fail` on it")]
#[non_exhaustive]
pub struct CompleterDropped;

/// The future that a [`Completer`] completes.
#[derive(derive_more::Debug)]
#[debug("Completion({:?})", self.0.is_ready())]
#[must_use = "a future does nothing until it is awaited"]
pub struct Completion<T>(Reply<Result<T, BoxError>>);

impl<T> Future for Completion<T> {
    type Output = Result<T, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let dropped = |_| Err(CompleterDropped.into());
        Pin::new(&mut self.get_mut().0).poll(cx).map(|answer| answer.unwrap_or_else(dropped))
    }
}
