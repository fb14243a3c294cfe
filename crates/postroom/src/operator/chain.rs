//! Operators joined head to tail.
//!
//! A chain's type nests towards its head, as the builder wrote it. Each call walks to the head,
//! linking every operator to the one after it on the stack, so that a record runs back down
//! through direct calls.

use std::convert::Infallible;
use std::marker::PhantomData;

use postroom_mailbox::Timestamp;

use super::node::{Link, Node};
use super::stage::Stage;
use super::{Operator, Read, Runtime};
use crate::event_time::TimeSignal;

/// All that follows an operator.
pub trait Downstream<T> {
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, rt: &mut Runtime);

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime);

    /// Whether a record would be handled at once, all the way down.
    fn has_room(&self) -> bool;

    /// Carries on with paused work, tail first.
    fn catch_up(&mut self, _: &mut Runtime) {}
}

impl<T> Downstream<T> for &mut dyn Downstream<T> {
    #[inline]
    fn record(&mut self, record: T, timestamp: Option<Timestamp>, rt: &mut Runtime) {
        (**self).record(record, timestamp, rt);
    }

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        (**self).signal(signal, rt);
    }

    fn has_room(&self) -> bool {
        (**self).has_room()
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        (**self).catch_up(rt);
    }
}

/// Takes everything, and keeps nothing.
pub(crate) struct Nowhere;

impl<T> Downstream<T> for Nowhere {
    #[inline]
    fn record(&mut self, _: T, _: Option<Timestamp>, _: &mut Runtime) {}

    #[inline]
    fn signal(&mut self, _: TimeSignal, _: &mut Runtime) {}

    #[inline]
    fn has_room(&self) -> bool {
        true
    }
}

/// What a host pushes into a chain.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub enum Push<T> {
    Record(T, Option<Timestamp>),
    Signal(TimeSignal),
}

impl<T> Push<T> {
    #[inline(always)]
    pub(super) fn into(self, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        match self {
            Self::Record(record, timestamp) => down.record(record, timestamp, rt),
            Self::Signal(signal) => down.signal(signal, rt),
        }
    }
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut dyn Stage);

/// The operators behind a [`Stream`](crate::Stream) of `T`. Only postroom implements it.
///
/// Name it to write a function over any stream:
///
/// ```
/// use postroom::{Chain, Stream};
///
/// fn lengths<C: Chain<String>>(words: Stream<String, C>) -> Stream<usize, impl Chain<usize, In = C::In>> {
///     words.map(|word| word.len())
/// }
/// ```
pub trait Chain<T>: 'static {
    /// What a host pushes into it: [`Infallible`] if it reads a source or inputs itself.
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

/// The head of a chain whose host pushes into it.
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

/// A chain, then one more operator.
pub(crate) struct Then<C, O: Operator> {
    up: C,
    node: Node<O>,
}

impl<C, O: Operator> Then<C, O> {
    pub(crate) fn new(up: C, index: usize, operator: O) -> Self {
        Self { up, node: Node::new(index, operator) }
    }
}

impl<C: Chain<O::In>, O: Operator> Chain<O::Out> for Then<C, O> {
    type In = C::In;

    #[inline(always)]
    fn push(&mut self, item: Push<C::In>, down: &mut impl Downstream<O::Out>, rt: &mut Runtime) {
        self.up.push(item, &mut Link { node: &mut self.node, down }, rt);
    }

    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut impl Downstream<O::Out>,
        rt: &mut Runtime,
    ) -> Read {
        self.up.read(request, &mut Link { node: &mut self.node, down }, rt)
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<O::Out>, visit: Visit<'_>) {
        let mut link = Link { node: &mut self.node, down };
        if index == link.node.index {
            visit(&mut link)
        } else {
            self.up.with_stage(index, &mut link, visit)
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.node.busy && self.up.has_room()
    }

    fn renumber(&mut self, offset: usize) {
        self.node.index += offset;
        self.up.renumber(offset);
    }
}

/// A chain that ends in a sink, which so needs nothing after it.
pub(crate) struct Terminal<C>(pub(crate) C);

impl<C: Chain<Infallible>> Chain<Infallible> for Terminal<C> {
    type In = C::In;

    #[inline(always)]
    fn push(&mut self, item: Push<C::In>, _: &mut impl Downstream<Infallible>, rt: &mut Runtime) {
        self.0.push(item, &mut Nowhere, rt);
    }

    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        _: &mut impl Downstream<Infallible>,
        rt: &mut Runtime,
    ) -> Read {
        self.0.read(request, &mut Nowhere, rt)
    }

    fn with_stage(&mut self, index: usize, _: &mut impl Downstream<Infallible>, visit: Visit<'_>) {
        self.0.with_stage(index, &mut Nowhere, visit);
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.0.has_room()
    }

    fn renumber(&mut self, offset: usize) {
        self.0.renumber(offset);
    }
}
