//! The sink that feeds another task.

use std::convert::Infallible;
use std::fmt;
use std::task::Poll;

use postroom_mailbox::BoxError;

use super::{InputSender, Item, Outbox};
use crate::checkpoint::{Barrier, CheckpointNotice};
use crate::operator::{Context, Element, Operator, Private, TaskContext};

/// A sink that passes records, watermarks, statuses and barriers to an input of another task.
///
/// It is for a host that coordinates its own tasks; otherwise see [`Job`](crate::Job).
///
/// When that input is full this task stops reading, without blocking. If this task finishes, the
/// input ends; if it suspends, so does the other; if it fails or is cancelled, the other fails.
/// Give each `Forward` an input to itself, or their watermarks and barriers would mix.
///
/// ```
/// use postroom::host::Forward;
/// use postroom::testing::run_until_idle;
/// use postroom::{EventTime, IterSource, Stream};
///
/// let (sender, input) = postroom::input(16);
/// let numbers = Stream::from_source(IterSource::new(1..=3), EventTime::given());
/// let mut first = numbers.sink("on", Forward::to(sender)).build()?;
/// let numbers = Stream::from_inputs([input], EventTime::given());
/// let mut second = numbers.for_each("print", |n| Ok(println!("{n}"))).build()?;
///
/// run_until_idle(&mut first)?;
/// assert_eq!(run_until_idle(&mut second)?.report().map(|it| it.records()), Some(3));
/// # Ok::<(), postroom::BoxError>(())
/// ```
pub struct Forward<T> {
    outbox: Outbox<T>,
}

impl<T: Send + 'static> Forward<T> {
    /// A sink that feeds `sender`'s input.
    pub fn to(sender: InputSender<T>) -> Self {
        Self { outbox: Outbox::new(sender) }
    }

    #[inline]
    fn queue(&mut self, element: Element<T>) -> Result<(), BoxError> {
        self.outbox.send(element);
        Ok(())
    }
}

impl<T: Send + 'static> Operator for Forward<T> {
    type In = T;
    type Out = Infallible;

    #[inline]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(Element::Record(record, cx.timestamp()))
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(Element::Watermark(cx.watermark()))
    }

    fn on_idleness(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.queue(if cx.is_idle() { Element::Idle } else { Element::Active })
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        self.outbox.poll_flush(cx.waker()).map_err(|error| error.map(drop).into())
    }

    fn pass_barrier(&mut self, barrier: Barrier, _: Private) -> bool {
        !self.outbox.send(Element::Barrier(barrier))
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        // A cancellation covers older ones, so a blocked output does not collect them.
        self.outbox.queued.pop_back_if(
            |last| matches!(last, Item::Element(Element::CancelBarrier(id)) if *id < notice.id()),
        );
        self.queue(Element::CancelBarrier(notice.id()))
    }

    /// The input closes only here, so that a last barrier can follow the final watermark.
    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.outbox.close(cx);
        Ok(())
    }
}

impl<T> fmt::Debug for Forward<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forward").finish_non_exhaustive()
    }
}
