//! A function of two records as an [`Aggregate`].

use postroom_mailbox::BoxError;

use super::Aggregate;
use crate::state::{Codec, Container, Schema, State};

pub(crate) struct Reduce<T, F>(pub(crate) F, pub(crate) Schema<T>);

/// Empty only until its first record, so it is stored as a bare `T`.
pub(crate) struct Reduced<T>(Option<T>);

impl<T: 'static> Container<T> for Reduced<T> {
    fn encode(&self, codec: &dyn Codec<T>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        codec.encode(self.get(), out)
    }

    fn decode(bytes: &[u8], read: impl Fn(&[u8]) -> Result<T, BoxError>) -> Result<Self, BoxError> {
        Ok(Self(Some(read(bytes)?)))
    }
}

impl<T> Reduced<T> {
    fn get(&self) -> &T {
        self.0.as_ref().expect("a window has a record")
    }
}

impl<T: State> State for Reduced<T> {
    fn schema() -> Schema<Self> {
        T::schema().for_container()
    }
}

impl<T: Clone + State, F: Fn(T, T) -> T + 'static> Aggregate for Reduce<T, F> {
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

    fn schema(&self) -> Schema<Reduced<T>> {
        self.1.for_container()
    }
}
