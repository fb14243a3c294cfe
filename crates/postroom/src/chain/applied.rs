//! Hides from a function's signature what is pushed into its chain.
//!
//! The function sees a chain that nothing can be pushed into. An item goes round it through a slot,
//! while a signal that means nothing is pushed in its place, to link the operators on the way to the head.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;

use super::{Boxed, Chain, Read, ReadRequest, Visit};
use crate::event_time::TimeSignal;
use crate::runtime::{Downstream, Push, Runtime};

type Slot<In> = Rc<Cell<Option<Push<In>>>>;

/// The [`Chain`] that [`Stream::apply`](crate::Stream::apply) makes.
#[derive(derive_more::Debug)]
#[debug("Applied")]
pub struct Applied<T, In>(Boxed<T>, Slot<In>);

struct Inlet<C, In>(C, Slot<In>);

/// Hides a chain's input, and returns with it the means to push into any chain that is built on it.
pub(crate) fn inlet<T, C: Chain<T>>(chain: C) -> (Boxed<T>, Outlet<C::In>) {
    let slot = Slot::default();
    (Boxed::new(Inlet(chain, Rc::clone(&slot))), Outlet(slot))
}

pub(crate) struct Outlet<In>(Slot<In>);

impl<In> Outlet<In> {
    pub(crate) fn of<T>(self, chain: Boxed<T>) -> Applied<T, In> {
        Applied(chain, self.0)
    }
}

macro_rules! forwards_all_but_push {
    () => {
        #[inline(always)]
        fn read(
            &mut self,
            request: ReadRequest,
            down: &mut impl Downstream<T>,
            rt: &mut Runtime,
        ) -> Read {
            self.0.read(request, down, rt)
        }

        fn with_stage(&mut self, index: usize, down: &mut impl Downstream<T>, visit: Visit<'_>) {
            self.0.with_stage(index, down, visit);
        }

        #[inline]
        fn has_room(&self) -> bool {
            self.0.has_room()
        }

        fn renumber(&mut self, offset: usize) {
            self.0.renumber(offset);
        }
    };
}

impl<T, C: Chain<T>> Chain<T> for Inlet<C, C::In> {
    type In = Infallible;

    fn push(&mut self, _: Push<Infallible>, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        self.1.take().into_iter().for_each(|item| self.0.push(item, down, rt));
    }

    forwards_all_but_push!();
}

impl<T: 'static, In: 'static> Chain<T> for Applied<T, In> {
    type In = In;

    fn push(&mut self, item: Push<In>, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        self.1.set(Some(item));
        self.0.push(Push::Signal(TimeSignal::Active), down, rt);
    }

    forwards_all_but_push!();
}
