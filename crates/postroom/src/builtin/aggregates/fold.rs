//! An aggregate made of closures, as all the ready-made ones are.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::builtin::window::{Aggregate, FOLD};
use crate::operator::Private;
use crate::state::{Schema, fingerprint};

/// What serde can store.
pub trait Stored: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Stored for T {}

/// Users cannot name this, so every member of a tuple is stored as serde would store it.
pub trait AddRef: Aggregate<Accumulator: Stored> {
    fn add_ref(&self, accumulator: &mut Self::Accumulator, record: &Self::In);
}

/// An aggregate that only looks at its records, and so can be in a tuple with others. To make one of your
/// own, use [`fold`].
pub trait Combinable: AddRef + Sized {
    /// Gives its accumulator a version, migrations or a codec. That of a tuple is the tuple of its members'.
    fn with_schema(
        self,
        schema: impl Fn() -> Schema<Self::Accumulator> + 'static,
    ) -> impl Aggregate<In = Self::In, Accumulator = Self::Accumulator, Out = Self::Out> {
        WithSchema(self, schema)
    }
}

impl<A: AddRef> Combinable for A {}

/// Starts from a copy of `empty`, and gives a copy of what `add` has made of it. `merge` adds a later
/// part of a window to an earlier one, and is for sliding windows and sessions. Each part starts from `empty`,
/// so those windows refuse a fold whose `empty` changes when it is merged with itself, as a starting balance would.
pub fn fold<T: 'static, A: Clone + Serialize + DeserializeOwned + 'static>(
    empty: A,
    add: impl Fn(&mut A, &T) + 'static,
    merge: impl Fn(&mut A, &A) + 'static,
) -> impl Combinable<In = T, Accumulator = A, Out = A> {
    let is_same: IsSame<A> = |a, b| fingerprint(a).ok() == fingerprint(b).ok();
    let (name, is_same) = (FOLD, Some(is_same));
    Fold { name, is_same, empty, add, merge, result: A::clone, record: PhantomData }
}

/// Its `name` is stored in checkpoints.
pub(super) fn ready_made<T: 'static, A: Clone + Stored, U: 'static>(
    name: &'static str,
    empty: A,
    add: impl Fn(&mut A, &T) + 'static,
    merge: impl Fn(&mut A, &A) + 'static,
    result: impl Fn(&A) -> U + 'static,
) -> impl Combinable<In = T, Accumulator = A, Out = U> {
    Fold { name, is_same: None, empty, add, merge, result, record: PhantomData }
}

type IsSame<A> = fn(&A, &A) -> bool;

struct Fold<T, A, F, M, R> {
    name: &'static str,
    /// `None` if `empty` needs no check.
    is_same: Option<IsSame<A>>,
    empty: A,
    add: F,
    merge: M,
    result: R,
    record: PhantomData<fn(&T)>,
}

impl<T: 'static, A: Clone + Stored, U: 'static, F, M, R> Aggregate for Fold<T, A, F, M, R>
where
    F: Fn(&mut A, &T) + 'static,
    M: Fn(&mut A, &A) + 'static,
    R: Fn(&A) -> U + 'static,
{
    type In = T;
    type Accumulator = A;
    type Out = U;

    fn create(&self) -> A {
        self.empty.clone()
    }

    #[inline]
    fn add(&self, accumulator: &mut A, record: T) {
        self.add_ref(accumulator, &record);
    }

    fn merge(&self, accumulator: &mut A, other: &A) {
        (self.merge)(accumulator, other);
    }

    fn result(&self, accumulator: &A) -> U {
        (self.result)(accumulator)
    }

    fn list_members(&self, names: &mut Vec<&'static str>, _: Private) {
        names.push(self.name);
    }

    fn is_empty_neutral(&self, _: Private) -> bool {
        let Some(is_same) = self.is_same else { return true };
        let mut twice = self.create();
        self.merge(&mut twice, &self.empty);
        is_same(&twice, &self.empty)
    }
}

impl<T: 'static, A: Clone + Stored, U: 'static, F, M, R> AddRef for Fold<T, A, F, M, R>
where
    F: Fn(&mut A, &T) + 'static,
    M: Fn(&mut A, &A) + 'static,
    R: Fn(&A) -> U + 'static,
{
    #[inline]
    fn add_ref(&self, accumulator: &mut A, record: &T) {
        (self.add)(accumulator, record);
    }
}

struct WithSchema<A, F>(A, F);

impl<A: Aggregate, F: Fn() -> Schema<A::Accumulator> + 'static> Aggregate for WithSchema<A, F> {
    type In = A::In;
    type Accumulator = A::Accumulator;
    type Out = A::Out;

    fn create(&self) -> A::Accumulator {
        self.0.create()
    }

    #[inline]
    fn add(&self, accumulator: &mut A::Accumulator, record: A::In) {
        self.0.add(accumulator, record);
    }

    fn merge(&self, accumulator: &mut A::Accumulator, other: &A::Accumulator) {
        self.0.merge(accumulator, other);
    }

    fn result(&self, accumulator: &A::Accumulator) -> A::Out {
        self.0.result(accumulator)
    }

    fn schema(&self) -> Schema<A::Accumulator> {
        self.1()
    }

    fn list_members(&self, names: &mut Vec<&'static str>, _: Private) {
        self.0.list_members(names, Private);
    }

    fn is_empty_neutral(&self, _: Private) -> bool {
        self.0.is_empty_neutral(Private)
    }
}
