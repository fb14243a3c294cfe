//! Ways to see what happened, on any thread.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use postroom::Reply;

/// How long another thread is waited for. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A list that its clones share.
#[derive(Debug)]
pub struct Log<T = String>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    /// Adds an entry.
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// Takes the entries so far.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Log {
    /// Takes the entries so far, and returns those that contain `text`.
    pub fn take_with(&self, text: &str) -> Vec<String> {
        self.take().into_iter().filter(|entry| entry.contains(text)).collect()
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

#[derive(Debug)]
struct Flag(AtomicBool, Thread);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
        self.1.unpark();
    }
}

/// Tells whether a waker was woken.
#[derive(Debug)]
pub struct Wakes(Arc<Flag>);

impl Wakes {
    /// The waker.
    pub fn waker(&self) -> Waker {
        Arc::clone(&self.0).into()
    }

    /// Whether it was woken since this was last asked.
    pub fn take(&self) -> bool {
        self.0.0.swap(false, SeqCst)
    }

    /// Blocks until it is woken.
    #[track_caller]
    pub fn wait(&self) {
        let start = Instant::now();
        while !self.take() {
            thread::park_timeout(PATIENCE);
            assert!(start.elapsed() < PATIENCE, "no wake-up came");
        }
    }

    /// Polls a future once, with the waker.
    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        pin!(future).poll(&mut Context::from_waker(&self.waker()))
    }
}

impl Default for Wakes {
    fn default() -> Self {
        Self(Arc::new(Flag(AtomicBool::new(false), thread::current())))
    }
}

/// Runs a future on this thread, polling it again only when it is woken.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let (wakes, mut future) = (Wakes::default(), pin!(future.into_future()));
    loop {
        match wakes.poll(&mut future) {
            Poll::Ready(output) => return output,
            Poll::Pending => wakes.wait(),
        }
    }
}

/// The answer to a reply that must have one.
#[track_caller]
pub fn answer<T>(mut reply: Reply<T>) -> T {
    reply.wait_timeout(PATIENCE).unwrap()
}
