//! Operators joined head to tail.

use std::marker::PhantomData;

use super::Stage;
use crate::checkpoint::{Barrier, CheckpointId};
use crate::event_time::InputId;
use crate::runtime::{Call, Downstream, Push, Runtime};

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&mut dyn Stage);

/// The operators behind a [`Stream`](crate::Stream) of `T`. Only postroom implements it.
///
/// A function can leave it out, with [`apply`](crate::Stream::apply). One that names it costs no virtual call:
///
/// ```
/// use postroom::{Chain, Stream};
///
/// fn lengths<C: Chain<String>>(words: Stream<String, C>) -> Stream<usize, impl Chain<usize, In = C::In>> {
///     words.map(|word| word.len())
/// }
/// ```
pub trait Chain<T>: 'static {
    /// What a host pushes into it: [`Infallible`](std::convert::Infallible) if it reads a source or inputs itself.
    type In: 'static;

    #[doc(hidden)]
    fn push(&mut self, item: Push<Self::In>, down: &mut impl Downstream<T>, rt: &mut Runtime);

    #[doc(hidden)]
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut impl Downstream<T>,
        rt: &mut Runtime,
    ) -> Read;

    #[doc(hidden)]
    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<T>, visit: Visit<'_>);

    /// Whether none of its operators is busy.
    #[doc(hidden)]
    fn has_room(&self) -> bool;

    /// Makes way for `offset` stages that come before its own in a plan.
    #[doc(hidden)]
    fn renumber(&mut self, offset: usize);
}

/// How a head should read in this turn.
#[derive(Debug, Clone, Copy)]
pub struct ReadRequest {
    pub(crate) budget: u32,
    /// Read only what was already accepted.
    pub(crate) stopping: bool,
}

/// Why a head stopped reading.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub enum Read {
    /// There may be more at once.
    More,
    /// There is nothing more for now, and the task will be woken when there is.
    CaughtUp,
    /// Like `CaughtUp`, but more is known to be on its way.
    Fetching,
    Barrier(InputId, Barrier),
    CancelBarrier(CheckpointId),
    /// One input lane will deliver nothing more. It is cut short if the task closed it by stopping.
    Closed {
        input: InputId,
        cut_short: bool,
    },
    /// The task that feeds this lane suspends, and this was its last barrier.
    LastBarrier(InputId),
    Call(Call),
    /// The input has ended for good.
    Ended,
    /// There is no more input in this run, but a later run may have some.
    Interrupted,
}

/// A [`Chain`] with no operator yet, which a host or a [side output](crate::Stream::divert) pushes into.
#[derive(Debug)]
pub struct Pushed<T>(pub(crate) PhantomData<fn(T)>);

impl<T: 'static> Chain<T> for Pushed<T> {
    type In = T;

    #[inline(always)]
    fn push(&mut self, item: Push<T>, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        item.into(down, rt);
    }

    fn read(&mut self, _: ReadRequest, _: &mut impl Downstream<T>, _: &mut Runtime) -> Read {
        Read::Ended
    }

    fn with_stage(&mut self, index: usize, _: &mut impl Downstream<T>, _: Visit<'_>) {
        unreachable!("the chain has no stage {index}");
    }

    #[inline]
    fn has_room(&self) -> bool {
        true
    }

    fn renumber(&mut self, _: usize) {}
}
