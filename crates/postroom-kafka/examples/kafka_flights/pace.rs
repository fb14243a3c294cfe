//! Slows chains down to one rate for them all, without blocking their tasks.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use postroom::{BoxError, Context, Operator};

/// The most lost time that is made up for, so that no burst follows a stall.
const CATCH_UP: Duration = Duration::from_millis(20);

/// If there is a limit: the time for each record, and when the next may go.
#[derive(Clone)]
pub(crate) struct Pace(Option<(Duration, Arc<Mutex<Instant>>)>);

impl Pace {
    pub(crate) fn new(per_second: Option<NonZeroU32>) -> Self {
        Self(per_second.map(|rate| {
            (Duration::from_secs(1) / rate.get(), Arc::new(Mutex::new(Instant::now())))
        }))
    }

    pub(crate) fn operator<T>(&self) -> Paced<T> {
        Paced { pace: self.clone(), rests_until: None, record: PhantomData }
    }
}

pub(crate) struct Paced<T> {
    pace: Pace,
    rests_until: Option<Instant>,
    record: PhantomData<T>,
}

impl<T: 'static> Operator for Paced<T> {
    type In = T;
    type Out = T;

    fn on_record(&mut self, record: T, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        if let Some((interval, due)) = &self.pace.0 {
            let mut due = due.lock();
            *due = (Instant::now() - CATCH_UP).max(*due) + *interval;
            self.rests_until = Some(*due);
        }
        cx.emit(record);
        Ok(())
    }

    fn poll_ready(&mut self, cx: &mut Context<'_, T>) -> Poll<Result<(), BoxError>> {
        match self.rests_until.and_then(|until| until.checked_duration_since(Instant::now())) {
            Some(rest) => {
                cx.wake_after(rest.max(Duration::from_millis(1)));
                Poll::Pending
            }
            None => Poll::Ready(Ok(())),
        }
    }
}
