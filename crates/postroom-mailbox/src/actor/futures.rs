//! The futures that one actor has under way. Each has a waker of its own, so only those that were
//! woken are polled.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use slab::Slab;

use crate::sync::atomic::AtomicBool;

/// Names a future or a watch. No two of a process share one, so a stale id cancels nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FutureId {
    key: usize,
    number: u64,
}

/// Why a future or a watch was not started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FutureError {
    /// The actor is in its `on_stop`.
    #[error("the actor has stopped; start futures only before `on_stop`")]
    Stopped,
    /// The actor has as many futures as it may.
    #[error(
        "the actor has {0} futures under way; turn work down until some finish, or raise \
         `ActorOptions::max_futures`"
    )]
    TooMany(usize),
}

/// What a future means to an actor that is stopping.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Begun by the last message or before, or by such a future. It is awaited, and since it may
    /// depend on timers, posts and sockets, those go on.
    Work,
    /// Begun by anything else after that. It is awaited but keeps nothing going, or a timer that starts
    /// futures would never let the actor end.
    Late,
    /// It is not awaited.
    Watch,
}

pub(super) struct Futures<T> {
    entries: Slab<Entry<T>>,
    /// How many there are of each kind.
    counts: [usize; 3],
}

struct Entry<T> {
    future: Pin<Box<dyn Future<Output = T>>>,
    signal: Arc<Signal>,
    waker: Waker,
    number: u64,
    kind: Kind,
}

/// Passes on one wake-up for each poll, so that notices cannot pile up.
struct Signal {
    raised: AtomicBool,
    actor: Waker,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.raised.swap(true, AcqRel) {
            self.actor.wake_by_ref();
        }
    }
}

impl<T> Futures<T> {
    pub(super) fn new() -> Self {
        Self { entries: Slab::new(), counts: [0; 3] }
    }

    pub(super) fn count(&self, kind: Kind) -> usize {
        self.counts[kind as usize]
    }

    /// How many a stopping actor waits for.
    pub(super) fn working(&self) -> usize {
        self.count(Kind::Work) + self.count(Kind::Late)
    }

    /// Adds a future. `notifier` makes the waker that has the actor poll a key.
    pub(super) fn add(
        &mut self,
        future: Pin<Box<dyn Future<Output = T>>>,
        kind: Kind,
        notifier: impl FnOnce(usize) -> Waker,
    ) -> FutureId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (key, number) = (self.entries.vacant_key(), NEXT.fetch_add(1, Relaxed));
        let signal = Arc::new(Signal { raised: AtomicBool::new(false), actor: notifier(key) });
        let waker = Waker::from(Arc::clone(&signal));
        waker.wake_by_ref();
        self.entries.insert(Entry { future, signal, waker, number, kind });
        self.counts[kind as usize] += 1;
        FutureId { key, number }
    }

    /// Polls the future under `key`, if there is one, and returns its output if it is done.
    pub(super) fn poll(&mut self, key: usize) -> Option<(T, Kind)> {
        let Entry { future, signal, waker, .. } = self.entries.get_mut(key)?;
        signal.raised.swap(false, AcqRel);
        let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(waker)) else {
            return None;
        };
        Some((output, self.remove(key)))
    }

    pub(super) fn cancel(&mut self, id: FutureId) -> bool {
        let is_there = self.entries.get(id.key).is_some_and(|entry| entry.number == id.number);
        if is_there {
            self.remove(id.key);
        }
        is_there
    }

    fn remove(&mut self, key: usize) -> Kind {
        let entry = self.entries.remove(key);
        self.counts[entry.kind as usize] -= 1;
        entry.kind
    }
}
