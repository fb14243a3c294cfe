//! Keeps both sides' records of a window, which is all that a window join stores.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Aggregate, Windowed};
use crate::operator::Either;
use crate::state::{Schema, State, StateList};

/// An [`Aggregate`] that gives the left and the right records of a window, as two lists. Either may be
/// empty, so any outer join follows from them. For the pairs, use
/// [`window_join`](crate::KeyedStream::window_join), which has the same state.
///
/// The lists are in order of arrival, except that a sliding window or a session lists its earlier parts first.
#[derive(derive_more::Debug)]
#[debug("CoGroup")]
pub struct CoGroup<L, R>(Schema<Either<L, R>>);

impl<L, R> CoGroup<L, R> {
    /// One whose records have a version, migrations or a codec. Otherwise use [`default`](Self::default).
    pub fn with_record_schema(records: Schema<Either<L, R>>) -> Self {
        Self(records)
    }
}

impl<L, R> Default for CoGroup<L, R>
where
    L: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
{
    fn default() -> Self {
        Self(State::schema())
    }
}

impl<L, R> Aggregate for CoGroup<L, R>
where
    L: Clone + Serialize + DeserializeOwned + 'static,
    R: Clone + Serialize + DeserializeOwned + 'static,
{
    type In = Either<L, R>;
    type Accumulator = StateList<Either<L, R>>;
    type Out = (Vec<L>, Vec<R>);

    fn create(&self) -> Self::Accumulator {
        StateList::new()
    }

    fn add(&self, records: &mut Self::Accumulator, record: Either<L, R>) {
        records.push(record);
    }

    fn merge(&self, records: &mut Self::Accumulator, later: &Self::Accumulator) {
        records.extend(later.iter().cloned());
    }

    fn result(&self, records: &Self::Accumulator) -> Self::Out {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        for record in records.iter().cloned() {
            record.either(|it| left.push(it), |it| right.push(it));
        }
        (left, right)
    }

    fn schema(&self) -> Schema<Self::Accumulator> {
        StateList::schema_of(&self.0)
    }
}

/// Each left record with each right one, made only when it is asked for.
pub(crate) fn pairs<K: Clone, L, R, U>(
    group: Windowed<K, (Vec<L>, Vec<R>)>,
    pair: Arc<impl Fn(&L, &R) -> U>,
) -> impl Iterator<Item = Windowed<K, U>> {
    let Windowed { key, window, value: (left, right), .. } = group;
    let rights = right.len();
    let places = (0..left.len()).flat_map(move |l| (0..rights).map(move |r| (l, r)));
    places.map(move |(l, r)| Windowed::new(key.clone(), window, pair(&left[l], &right[r])))
}
