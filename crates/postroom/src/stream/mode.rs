//! What becomes of a chain where it is keyed, merged or split: nothing, or a cut between threads.

use std::convert::Infallible;
use std::marker::PhantomData;

use super::{Pipeline, Stream};
use crate::chain::{Chain, Pushed};
use crate::runtime::Plan;
use crate::state::KeySelector;

/// How a stream of `T` is run: it is [`Local`] or [`Parallel`](crate::Parallel). Only postroom implements it.
pub trait Mode<T: 'static>: Sized + 'static {
    /// What a chain is after a step that may send its records to other threads.
    type Chain<C: Chain<T>>: Chain<T, In = C::In>;

    #[doc(hidden)]
    type Selector<S: KeySelector<T>>: KeySelector<T, Key = S::Key>;

    #[doc(hidden)]
    type Side<P: Chain<Infallible, In = T>>: Chain<Infallible, In = T>;

    /// Brings each record to the task that owns its key.
    #[doc(hidden)]
    #[allow(clippy::type_complexity)]
    fn partition<C: Chain<T>, S: KeySelector<T>>(
        stream: Stream<T, C, Self>,
        selector: S,
    ) -> (Stream<T, Self::Chain<C>, Self>, Self::Selector<S>);

    /// If `is_needed`, gives every thread the watermarks of all, as a key would.
    #[doc(hidden)]
    fn spread<C: Chain<T>>(
        stream: Stream<T, C, Self>,
        is_needed: bool,
    ) -> Stream<T, Self::Chain<C>, Self>;

    /// Builds a side output of the chain that has this plan. Returns what to push its records into.
    #[doc(hidden)]
    fn part<P: Chain<Infallible, In = T>>(
        &self,
        plan: &Plan,
        side: impl FnOnce(Stream<T, Self::Chain<Pushed<T>>, Self>) -> Pipeline<P>,
    ) -> Pipeline<Self::Side<P>>;
}

/// The [`Mode`] of a chain that one task runs whole. Its records need not be `Send`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Local;

impl<T: 'static> Mode<T> for Local {
    type Chain<C: Chain<T>> = C;
    type Selector<S: KeySelector<T>> = S;
    type Side<P: Chain<Infallible, In = T>> = P;

    fn partition<C: Chain<T>, S: KeySelector<T>>(
        stream: Stream<T, C>,
        selector: S,
    ) -> (Stream<T, C>, S) {
        (stream, selector)
    }

    fn spread<C: Chain<T>>(stream: Stream<T, C>, _: bool) -> Stream<T, C> {
        stream
    }

    fn part<P: Chain<Infallible, In = T>>(
        &self,
        _: &Plan,
        side: impl FnOnce(Stream<T, Pushed<T>>) -> Pipeline<P>,
    ) -> Pipeline<P> {
        side(Stream::new(Pushed(PhantomData), Plan::new(), Local))
    }
}
