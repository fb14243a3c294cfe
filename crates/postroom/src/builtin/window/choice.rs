//! Chooses the operator for a kind of window, by its type.

use std::marker::PhantomData;
use std::time::Duration;

use super::calendar::Calendar;
use super::count::{ByCount, CountWindows, Counted};
use super::general::{GeneralOperator, GeneralWindows};
use super::operator::WindowOperator;
use super::update::{Asked, Form};
use super::variable::{GapOf, VariableSession};
use super::{Aggregate, WindowSpec, Windowed, Windows};
use crate::builtin::Lateness;
use crate::keyed::{Keyed, RecordsOnly};
use crate::operator::{Operator, Private};
use crate::state::{KeySelector, TimeDomain};

/// What [`KeyedStream::window`](crate::KeyedStream::window) takes, for records of `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kind of window for records of `{T}`",
    note = "give a `Tumbling`, `Sliding`, `Session`, `Calendar` or `ByCount`"
)]
pub trait IntoWindows<T> {
    /// The windows, as the builder holds them.
    type Kind: WindowKind<T>;

    #[doc(hidden)]
    fn into_kind(self) -> Self::Kind;
}

/// The windows of a [`WindowedStream`](crate::WindowedStream), which decide the type of its results.
/// Only postroom implements it.
pub trait WindowKind<T>: 'static {
    /// The result for a key of `K` whose records came to a `V`.
    type Out<K: 'static, V: 'static>: 'static;

    #[doc(hidden)]
    fn is_in_event_time(&self) -> bool;

    /// The operator, which must not run if its settings are refused.
    #[doc(hidden)]
    fn operator<S, A, L>(
        self,
        selector: S,
        lateness: Duration,
        aggregate: A,
    ) -> (impl Operator<In = T, Out = L::Out>, Result<(), &'static str>)
    where
        S: KeySelector<T>,
        A: Aggregate<In = T>,
        L: Lateness<Self::Out<S::Key, A::Out>, T>;
}

impl<T: 'static, W: Into<Windows>> IntoWindows<T> for W {
    type Kind = Windows;

    fn into_kind(self) -> Windows {
        self.into()
    }
}

impl<T: 'static> IntoWindows<T> for Calendar {
    type Kind = GeneralWindows;

    fn into_kind(self) -> GeneralWindows {
        self.into()
    }
}

impl<T: 'static, G: GapOf<T>> IntoWindows<T> for VariableSession<G> {
    type Kind = GeneralWindows<G>;

    fn into_kind(self) -> GeneralWindows<G> {
        self.into()
    }
}

impl<T: 'static> IntoWindows<T> for ByCount {
    type Kind = Self;

    fn into_kind(self) -> Self {
        self
    }
}

/// Only windows that merge call the aggregate's `merge`, so others may leave it unwritten.
fn check_merging(merges: bool, aggregate: &impl Aggregate) -> Result<(), &'static str> {
    if merges && !aggregate.is_empty_neutral(Private) {
        return Err(
            "these windows merge parts that each start from a `fold`'s empty value, which would count \
             it several times; start from a value that merging leaves as it is, and add the rest in a `map`",
        );
    }
    Ok(())
}

impl<T: 'static> WindowKind<T> for Windows {
    type Out<K: 'static, V: 'static> = Windowed<K, V>;

    fn is_in_event_time(&self) -> bool {
        self.domain == TimeDomain::Event
    }

    fn operator<S, A, L>(
        self,
        selector: S,
        lateness: Duration,
        aggregate: A,
    ) -> (impl Operator<In = T, Out = L::Out>, Result<(), &'static str>)
    where
        S: KeySelector<T>,
        A: Aggregate<In = T>,
        L: Lateness<Self::Out<S::Key, A::Out>, T>,
    {
        let spec = WindowSpec::new(self, lateness);
        let check = spec.and_then(|spec| check_merging(spec.merges(), &aggregate));
        (
            WindowOperator::<S, A, L>::new(selector, spec.unwrap_or(WindowSpec::UNUSED), aggregate),
            check,
        )
    }
}

impl<T: 'static, G: GapOf<T>, const EARLY: bool, const EMPTY: bool> WindowKind<T>
    for GeneralWindows<G, EARLY, EMPTY>
where
    Asked<EARLY, EMPTY>: Form,
{
    type Out<K: 'static, V: 'static> = <Asked<EARLY, EMPTY> as Form>::Out<K, V>;

    fn is_in_event_time(&self) -> bool {
        self.settings.domain() == TimeDomain::Event
    }

    fn operator<S, A, L>(
        self,
        selector: S,
        lateness: Duration,
        aggregate: A,
    ) -> (impl Operator<In = T, Out = L::Out>, Result<(), &'static str>)
    where
        S: KeySelector<T>,
        A: Aggregate<In = T>,
        L: Lateness<Self::Out<S::Key, A::Out>, T>,
    {
        let (planner, check) = self.settings.planner(lateness);
        let check = check.and_then(|()| check_merging(planner.merges(), &aggregate));
        let operator = GeneralOperator::<S, A, L, G, Asked<EARLY, EMPTY>>::new;
        (operator(selector, self.gap_of, planner, aggregate), check)
    }
}

impl<T: 'static> WindowKind<T> for ByCount {
    type Out<K: 'static, V: 'static> = Counted<K, V>;

    fn is_in_event_time(&self) -> bool {
        false
    }

    fn operator<S, A, L>(
        self,
        selector: S,
        lateness: Duration,
        aggregate: A,
    ) -> (impl Operator<In = T, Out = L::Out>, Result<(), &'static str>)
    where
        S: KeySelector<T>,
        A: Aggregate<In = T>,
        L: Lateness<Self::Out<S::Key, A::Out>, T>,
    {
        let check = self.check(lateness).and_then(|()| check_merging(self.merges(), &aggregate));
        let operator =
            CountWindows::<S::Key, A, L> { windows: self, aggregate, types: PhantomData };
        (Keyed::new(operator, selector, RecordsOnly), check)
    }
}
