//! Sources: input that the task thread polls.

use std::convert::Infallible;
use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::{
    Context, Downstream, Operator, Outflow, Read, ReadRequest, Reader, Stamper, TaskContext,
};
use crate::checkpoint::CheckpointNotice;
use crate::event_time::{EventTime, InputId, TimeOf, TimeSignal};
use crate::state::{RestoreContext, SnapshotContext};

/// A source's answer to one poll.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next<T> {
    /// A record.
    Record(T),
    /// A record with a timestamp, for [`EventTime::given`].
    RecordAt(T, Timestamp),
    /// No further record has a timestamp at or below this one.
    Watermark(Timestamp),
    /// Like [`Pending`](Self::Pending), and the source is idle until its next record or watermark.
    Idle,
    /// Nothing yet. The source has set a timer, or handed on [`TaskContext::waker`].
    Pending,
    /// The source has ended for good.
    End,
}

/// Input that the task thread polls, between its other work.
///
/// For exactly-once results a source must save its position, and replay from it. Hooks not
/// described here are as on [`Operator`].
///
/// ```
/// use postroom::{BoxError, Next, RestoreContext, SnapshotContext, Source, TaskContext};
///
/// struct Countdown(u32);
///
/// impl Source for Countdown {
///     type Out = u32;
///
///     fn poll_next(&mut self, _: &mut TaskContext<'_>) -> Result<Next<u32>, BoxError> {
///         let Some(next) = self.0.checked_sub(1) else { return Ok(Next::End) };
///         self.0 = next;
///         Ok(Next::Record(next))
///     }
///
///     fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
///         Ok(cx.save("left", &self.0)?)
///     }
///
///     fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
///         self.0 = cx.load("left")?.unwrap_or(self.0);
///         Ok(())
///     }
/// }
/// ```
#[allow(unused_variables, clippy::missing_errors_doc)]
pub trait Source: 'static {
    /// The records that it gives.
    type Out: 'static;

    /// Gives the next element. It must not block, or timers and checkpoints wait with it.
    fn poll_next(&mut self, cx: &mut TaskContext<'_>) -> Result<Next<Self::Out>, BoxError>;

    /// See [`Operator::open`].
    fn open(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::on_timer`]. The source is polled again afterwards.
    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Saves the position. It is called between two polls.
    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::restore`].
    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_complete`].
    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::checkpoint_aborted`].
    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// See [`Operator::close`].
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

const ONLY: InputId = InputId::new(0);

/// Runs a source as the head of a chain.
pub(crate) struct SourceReader<S, F> {
    source: S,
    stamper: Stamper<F>,
}

impl<S, F> SourceReader<S, F> {
    pub(crate) fn new(source: S, event_time: EventTime<F>) -> Self {
        Self { source, stamper: Stamper::new(event_time, 1) }
    }
}

impl<S: Source, F: TimeOf<S::Out>> Reader for SourceReader<S, F> {
    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        mut out: Outflow<'_, impl Downstream<S::Out>>,
    ) -> Result<Read, BoxError> {
        if request.stopping {
            return Ok(Read::Interrupted);
        }
        self.stamper.begin_run();
        let (mut left, mut signals) = (request.budget, 0);
        let read = loop {
            let (record, given) =
                match self.source.poll_next(&mut TaskContext { rt: out.rt, stage: out.stage })? {
                    Next::Record(record) => (record, None),
                    Next::RecordAt(record, time) => (record, Some(time)),
                    Next::Watermark(time) => {
                        self.stamper
                            .watermarks
                            .signal(ONLY, TimeSignal::Watermark(time), |it| out.signal(it));
                        (left, signals) = (left - 1, signals + 1);
                        if left == 0 || out.rt.must_stop_reading() {
                            break Read::More;
                        }
                        continue;
                    }
                    Next::Idle => {
                        self.stamper.watermarks.time_out(ONLY, |signal| out.signal(signal));
                        break Read::CaughtUp;
                    }
                    Next::Pending => break Read::CaughtUp,
                    Next::End => break Read::Ended,
                };
            self.stamper.record(ONLY, record, given, &mut out);
            left -= 1;
            if left == 0 || out.rt.must_stop_reading() {
                break Read::More;
            }
        };
        out.count_records(request.budget - left - signals);
        Ok(read)
    }
}

impl<S: Source, F: TimeOf<S::Out>> Operator for SourceReader<S, F> {
    type In = Infallible;
    type Out = S::Out;

    fn on_record(
        &mut self,
        record: Infallible,
        _: &mut Context<'_, S::Out>,
    ) -> Result<(), BoxError> {
        match record {}
    }

    fn open(&mut self, cx: &mut Context<'_, S::Out>) -> Result<(), BoxError> {
        self.stamper.open(cx)?;
        self.source.open(&mut cx.task)
    }

    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, S::Out>,
    ) -> Result<(), BoxError> {
        if self.stamper.on_timer(timer, |_| false, cx) {
            Ok(())
        } else {
            self.source.on_timer(timer, &mut cx.task)
        }
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.stamper.snapshot(cx)?;
        self.source.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.stamper.restore(cx)?;
        self.source.restore(cx)
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.source.checkpoint_complete(notice, cx)
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.source.checkpoint_aborted(notice, cx)
    }

    fn end_input(&mut self, cx: &mut Context<'_, S::Out>) -> Poll<Result<(), BoxError>> {
        self.stamper.end_input(cx);
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.source.close(cx)
    }
}
