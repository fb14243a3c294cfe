//! The calls that are under way: their futures, retries and timeouts. Callers pass in the time.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::AcqRel;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use postroom_mailbox::BoxError;

use super::settings::{AsyncCalls, FailedCall};

/// A call's number, and how it ended.
pub(super) type Completed<U> = (u64, Result<U, FailedCall<()>>);

/// Queues the number of the call to poll, so that a wake-up costs the same however many are under way.
struct CallWaker {
    call: u64,
    /// Keeps a call from being queued twice, which bounds the queue by the number of calls.
    is_queued: AtomicBool,
    queue: Sender<u64>,
    task: Waker,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        if !self.is_queued.swap(true, AcqRel) && self.queue.send(self.call).is_ok() {
            self.task.wake_by_ref();
        }
    }
}

struct Call<F> {
    /// `None` between two tries.
    future: Option<Pin<Box<F>>>,
    waker: Arc<CallWaker>,
    tries: u32,
    /// The error of the last try that failed.
    cause: Option<BoxError>,
    expiry: Option<Duration>,
    /// The call's entry in `deadlines`: the time of its next try, or else its expiry.
    due: Option<Duration>,
}

pub(super) struct InFlightCalls<F> {
    settings: AsyncCalls,
    calls: BTreeMap<u64, Call<F>>,
    deadlines: BTreeSet<(Duration, u64)>,
    woken: (Sender<u64>, Receiver<u64>),
}

impl<U, E: Into<BoxError>, F: Future<Output = Result<U, E>>> InFlightCalls<F> {
    pub(super) fn new(settings: AsyncCalls) -> Self {
        let woken = crossbeam_channel::unbounded();
        Self { settings, calls: BTreeMap::new(), deadlines: BTreeSet::new(), woken }
    }

    pub(super) fn start(
        &mut self,
        id: u64,
        future: F,
        now: Duration,
        task: &Waker,
    ) -> Option<Completed<U>> {
        let (queue, task) = (self.woken.0.clone(), task.clone());
        let call = Call {
            future: Some(Box::pin(future)),
            waker: Arc::new(CallWaker { call: id, is_queued: AtomicBool::new(false), queue, task }),
            tries: 1,
            cause: None,
            expiry: self.settings.timeout.map(|timeout| now.saturating_add(timeout)),
            due: None,
        };
        self.calls.insert(id, call);
        self.poll(id, now)
    }

    /// Returns the calls that have ended. Woken calls are polled before deadlines are checked, so
    /// that a result that came in time counts however late the task is.
    pub(super) fn advance(
        &mut self,
        now: Duration,
        mut retry: impl FnMut(u64) -> F,
    ) -> Vec<Completed<U>> {
        let mut completed = Vec::new();
        for _ in 0..self.woken.1.len() {
            let id = self.woken.1.try_recv().ok();
            id.and_then(|id| self.poll(id, now)).into_iter().for_each(|it| completed.push(it));
        }
        let due: Vec<u64> = self.deadlines.range(..=(now, u64::MAX)).map(|it| it.1).collect();
        for id in due {
            let call = self.calls.get_mut(&id).expect("a deadline goes with its call");
            if call.expiry.is_some_and(|expiry| expiry <= now) {
                completed.push(self.fail(id, true));
            } else {
                (call.future, call.tries) = (Some(Box::pin(retry(id))), call.tries + 1);
                completed.extend(self.poll(id, now));
            }
        }
        completed
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    fn poll(&mut self, id: u64, now: Duration) -> Option<Completed<U>> {
        let call = self.calls.get_mut(&id)?;
        call.waker.is_queued.swap(false, AcqRel);
        let waker = Waker::from(Arc::clone(&call.waker));
        let due = match call.future.as_mut()?.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Pending => call.expiry,
            Poll::Ready(Ok(result)) => {
                self.remove(id);
                return Some((id, Ok(result)));
            }
            Poll::Ready(Err(cause)) => {
                (call.future, call.cause) = (None, Some(cause.into()));
                let Some(pause) = self.settings.pause_after(call.tries) else {
                    return Some(self.fail(id, false));
                };
                Some(now.saturating_add(pause).min(call.expiry.unwrap_or(Duration::MAX)))
            }
        };
        self.set_due(id, due);
        None
    }

    fn set_due(&mut self, id: u64, due: Option<Duration>) {
        if let Some(call) = self.calls.get_mut(&id).filter(|call| call.due != due) {
            if let Some(old) = std::mem::replace(&mut call.due, due) {
                self.deadlines.remove(&(old, id));
            }
            self.deadlines.extend(due.map(|due| (due, id)));
        }
    }

    fn remove(&mut self, id: u64) -> Call<F> {
        self.set_due(id, None);
        self.calls.remove(&id).expect("a call ends once")
    }

    fn fail(&mut self, id: u64, timed_out: bool) -> Completed<U> {
        let Call { tries, cause, .. } = self.remove(id);
        (id, Err(FailedCall { record: (), tries, timed_out, cause, is_fatal: false }))
    }
}
