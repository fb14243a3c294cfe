//! A sink whose output is full for part of every cycle.

use std::convert::Infallible;
use std::hint::black_box;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use postroom::{Barrier, BoxError, Context, Operator, RestoreContext, SnapshotContext};

use crate::scenario::{CYCLE, OUTPUT_FULL_FOR, WhenFull};

pub(crate) struct Sink {
    when_full: Option<WhenFull>,
    origin: Instant,
    held: Option<u64>,
}

impl Sink {
    pub(crate) fn new(when_full: Option<WhenFull>, origin: Instant) -> Self {
        Self { when_full, origin, held: None }
    }

    /// How long until the output has room, if it has none now.
    fn until_room(&self) -> Option<Duration> {
        let phase = Duration::from_nanos_u128(self.origin.elapsed().as_nanos() % CYCLE.as_nanos());
        (phase >= CYCLE - OUTPUT_FULL_FOR).then(|| CYCLE - phase)
    }
}

type Cx<'a> = Context<'a, Infallible>;

impl Operator for Sink {
    type In = u64;
    type Out = Infallible;

    #[inline]
    fn on_record(&mut self, record: u64, _: &mut Cx<'_>) -> Result<(), BoxError> {
        match self.when_full {
            None => _ = black_box(record),
            Some(WhenFull::Block) => self.until_room().into_iter().for_each(thread::sleep),
            Some(WhenFull::Refuse | WhenFull::RefuseAndSave) => self.held = Some(record),
        }
        Ok(())
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Cx<'_>) -> Poll<Result<(), BoxError>> {
        if let Some(wait) = self.held.and_then(|_| self.until_room()) {
            cx.wake_after(wait);
            return Poll::Pending;
        }
        self.held = None;
        Poll::Ready(Ok(()))
    }

    fn before_barrier(&mut self, _: &Barrier, cx: &mut Cx<'_>) -> Poll<Result<(), BoxError>> {
        match self.when_full {
            Some(WhenFull::RefuseAndSave) => Poll::Ready(Ok(())),
            _ => self.poll_ready(cx),
        }
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(self.held.map_or(Ok(()), |record| cx.save("held", &record))?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.held = cx.load("held")?;
        Ok(())
    }
}
