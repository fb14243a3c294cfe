//! Keys, and how a record's key is found.

use std::borrow::{Borrow, Cow};
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type that state can be keyed by: integers, strings, and tuples, structs and enums of them.
///
/// A key must always give the same bytes, so one that holds a float or a map fails the snapshot.
/// Its bytes also choose its task, so a parallel job fails on two keys that are equal but encode
/// differently, such as the decimals 1.5 and 1.50. Normalise those first.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "a key is owned: for a part of the record, use `key_by_ref` instead of `key_by`",
    note = "for a type of your own, add `#[derive(Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]`"
)]
pub trait Key: Clone + Eq + Hash + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<K: Clone + Eq + Hash + Serialize + DeserializeOwned + 'static> Key for K {}

/// Finds a record's key. Made by [`Stream::key_by`](crate::Stream::key_by) and
/// [`Stream::key_by_ref`](crate::Stream::key_by_ref), and not for others to implement.
pub trait KeySelector<T>: Sealed + 'static {
    /// The key, as a table owns it.
    type Key: Key;

    #[doc(hidden)]
    type Borrowed: ?Sized + Eq + Hash + ToOwned<Owned = Self::Key>;

    /// Whether finding a key allocates nothing.
    #[doc(hidden)]
    const IS_CHEAP: bool = true;

    #[doc(hidden)]
    fn key<'a>(&self, record: &'a T) -> Cow<'a, Self::Borrowed>;

    #[doc(hidden)]
    #[inline]
    fn borrow(key: &Self::Key) -> &Self::Borrowed {
        borrow_owned::<Self::Borrowed>(key)
    }
}

/// A function of its own, because in the trait the compiler cannot see that `Key` is `Borrow<Borrowed>`.
#[inline]
fn borrow_owned<Q: ?Sized + ToOwned>(key: &Q::Owned) -> &Q {
    key.borrow()
}

pub trait Sealed {}

pub(crate) struct ByValue<F>(pub(crate) F);

impl<F> Sealed for ByValue<F> {}

impl<T, K: Key, F: Fn(&T) -> K + 'static> KeySelector<T> for ByValue<F> {
    type Key = K;
    type Borrowed = K;
    const IS_CHEAP: bool = !std::mem::needs_drop::<K>();

    #[inline]
    fn key<'a>(&self, record: &'a T) -> Cow<'a, K> {
        Cow::Owned(self.0(record))
    }
}

pub(crate) struct ByRef<F, Q: ?Sized>(pub(crate) F, pub(crate) PhantomData<fn(&Q)>);

impl<F, Q: ?Sized> Sealed for ByRef<F, Q> {}

impl<T, Q, F> KeySelector<T> for ByRef<F, Q>
where
    Q: ?Sized + Eq + Hash + ToOwned<Owned: Key> + 'static,
    F: Fn(&T) -> &Q + 'static,
{
    type Key = Q::Owned;
    type Borrowed = Q;

    #[inline]
    fn key<'a>(&self, record: &'a T) -> Cow<'a, Q> {
        Cow::Borrowed(self.0(record))
    }
}

impl<S> Sealed for Rc<S> {}

impl<T, S: KeySelector<T>> KeySelector<T> for Rc<S> {
    type Key = S::Key;
    type Borrowed = S::Borrowed;
    const IS_CHEAP: bool = S::IS_CHEAP;

    #[inline]
    fn key<'a>(&self, record: &'a T) -> Cow<'a, S::Borrowed> {
        S::key(self, record)
    }
}

/// The selector for a record that is its own key.
pub(crate) struct Itself;

impl Sealed for Itself {}

impl<K: Key> KeySelector<K> for Itself {
    type Key = K;
    type Borrowed = K;

    fn key<'a>(&self, record: &'a K) -> Cow<'a, K> {
        Cow::Borrowed(record)
    }
}

/// The selector for a record that is a reference to its key, or to a borrowed form of it.
pub(crate) struct Lent;

impl Sealed for Lent {}

impl<Q: ?Sized + Eq + Hash + ToOwned<Owned: Key> + 'static> KeySelector<&Q> for Lent {
    type Key = Q::Owned;
    type Borrowed = Q;

    fn key<'a>(&self, record: &'a &Q) -> Cow<'a, Q> {
        Cow::Borrowed(*record)
    }
}
