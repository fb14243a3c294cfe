//! A chain whose type is hidden.

use std::convert::Infallible;
use std::fmt;

use super::{Chain, Read, ReadRequest, Visit};
use crate::runtime::{Downstream, Nowhere, Push, Runtime};

trait DynChain<T, In> {
    fn push(&mut self, item: Push<In>, down: &mut dyn Downstream<T>, rt: &mut Runtime);
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut dyn Downstream<T>,
        rt: &mut Runtime,
    ) -> Read;
    fn with_stage(&mut self, index: usize, down: &mut dyn Downstream<T>, visit: Visit<'_>);
    fn has_room(&self) -> bool;
    fn renumber(&mut self, offset: usize);
}

impl<T, C: Chain<T>> DynChain<T, C::In> for C {
    fn push(&mut self, item: Push<C::In>, mut down: &mut dyn Downstream<T>, rt: &mut Runtime) {
        Chain::push(self, item, &mut down, rt);
    }

    fn read(
        &mut self,
        request: ReadRequest,
        mut down: &mut dyn Downstream<T>,
        rt: &mut Runtime,
    ) -> Read {
        Chain::read(self, request, &mut down, rt)
    }

    fn with_stage(&mut self, index: usize, mut down: &mut dyn Downstream<T>, visit: Visit<'_>) {
        Chain::with_stage(self, index, &mut down, visit);
    }

    #[inline]
    fn has_room(&self) -> bool {
        Chain::has_room(self)
    }

    fn renumber(&mut self, offset: usize) {
        Chain::renumber(self, offset);
    }
}

/// A chain whose operators are hidden behind one virtual call. See
/// [`Stream::boxed`](crate::Stream::boxed).
pub struct Boxed<T, In = Infallible>(Box<dyn DynChain<T, In>>);

impl<T, In> Boxed<T, In> {
    pub(crate) fn new(chain: impl Chain<T, In = In>) -> Self {
        Self(Box::new(chain))
    }
}

/// Like [`Boxed`], for operators that are all `Send`. See
/// [`Stream::boxed_send`](crate::Stream::boxed_send).
pub struct SendBoxed<T, In = Infallible>(Box<dyn DynChain<T, In> + Send>);

impl<T, In> SendBoxed<T, In> {
    pub(crate) fn new(chain: impl Chain<T, In = In> + Send) -> Self {
        Self(Box::new(chain))
    }
}

macro_rules! forwards_to_its_box {
    ($boxed:ident) => {
        impl<T: 'static, In: 'static> Chain<T> for $boxed<T, In> {
            type In = In;

            fn push(&mut self, item: Push<In>, down: &mut impl Downstream<T>, rt: &mut Runtime) {
                (*self.0).push(item, down, rt);
            }

            fn read(
                &mut self,
                request: ReadRequest,
                down: &mut impl Downstream<T>,
                rt: &mut Runtime,
            ) -> Read {
                (*self.0).read(request, down, rt)
            }

            fn with_stage(
                &mut self,
                index: usize,
                down: &mut impl Downstream<T>,
                visit: Visit<'_>,
            ) {
                (*self.0).with_stage(index, down, visit);
            }

            #[inline]
            fn has_room(&self) -> bool {
                (*self.0).has_room()
            }

            fn renumber(&mut self, offset: usize) {
                (*self.0).renumber(offset);
            }
        }

        impl<T, In> fmt::Debug for $boxed<T, In> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($boxed)).finish_non_exhaustive()
            }
        }
    };
}

forwards_to_its_box!(Boxed);
forwards_to_its_box!(SendBoxed);

/// A chain that ends in a sink. It ignores what follows it, so boxing it adds no virtual call to a record.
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
