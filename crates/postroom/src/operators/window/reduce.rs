//! A function of two records as an [`Aggregate`].

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Aggregate;

pub(crate) struct Reduce<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

/// Empty only until its first record, so it is stored as a bare `T`.
pub(crate) struct Reduced<T>(Option<T>);

impl<T> Reduced<T> {
    fn get(&self) -> &T {
        self.0.as_ref().expect("a window has a record")
    }
}

impl<T: Serialize> Serialize for Reduced<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Reduced<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Some).map(Self)
    }
}

impl<T, F> Aggregate for Reduce<T, F>
where
    T: Clone + Serialize + DeserializeOwned + 'static,
    F: Fn(T, T) -> T + 'static,
{
    type In = T;
    type Accumulator = Reduced<T>;
    type Out = T;

    fn create(&self) -> Reduced<T> {
        Reduced(None)
    }

    #[inline]
    fn add(&self, Reduced(so_far): &mut Reduced<T>, record: T) {
        *so_far = Some(match so_far.take() {
            Some(earlier) => self.0(earlier, record),
            None => record,
        });
    }

    fn merge(&self, reduced: &mut Reduced<T>, other: &Reduced<T>) {
        self.add(reduced, other.get().clone());
    }

    fn result(&self, reduced: &Reduced<T>) -> T {
        reduced.get().clone()
    }
}
