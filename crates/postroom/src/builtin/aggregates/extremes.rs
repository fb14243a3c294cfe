//! The least and the greatest.

use std::cmp::Ordering::{self, Greater, Less};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fold::{Combinable, Stored, fold_into};

/// Whether `new` is further to that `side` than `old`. A NaN loses to every number, so that the order of
/// the records does not matter.
#[inline]
fn beats<V: PartialOrd>(new: &V, old: &V, side: Ordering) -> bool {
    let is_number = |value: &V| value.partial_cmp(value).is_some();
    new.partial_cmp(old).map_or_else(|| is_number(new) && !is_number(old), |order| order == side)
}

/// The best so far is in a tuple, since it may be a `None`, and `Some(None)` cannot be stored.
type Best<V> = Option<(V,)>;

fn best<V: Clone>(best: &Best<V>) -> V {
    best.clone().expect("a result has a record").0
}

fn extreme<T: 'static, V: Clone + PartialOrd + Stored>(
    value: impl Fn(&T) -> V + 'static,
    side: Ordering,
) -> impl Combinable<In = T, Accumulator = Best<V>, Out = V> {
    let offer = move |best: &mut Best<V>, new: V| {
        if best.as_ref().is_none_or(|(old,)| beats(&new, old, side)) {
            *best = Some((new,));
        }
    };
    let merge = move |best: &mut Best<V>, other: &Best<V>| {
        other.iter().for_each(|it| offer(best, it.0.clone()))
    };
    fold_into(None, move |best, record: &T| offer(best, value(record)), merge, best)
}

fn extreme_by_key<T: Clone + Stored, K: PartialOrd>(
    key: impl Fn(&T) -> K + 'static,
    side: Ordering,
) -> impl Combinable<In = T, Accumulator = Best<T>, Out = T> {
    let offer = Arc::new(move |best: &mut Best<T>, new: &T| {
        if best.as_ref().is_none_or(|(old,)| beats(&key(new), &key(old), side)) {
            *best = Some((new.clone(),));
        }
    });
    let add = Arc::clone(&offer);
    let merge =
        move |best: &mut Best<T>, other: &Best<T>| other.iter().for_each(|it| offer(best, &it.0));
    fold_into(None, move |best, record: &T| add(best, record), merge, best)
}

/// The least of a value in each record. It is NaN only if they all are, and as in Rust `None` is less than
/// any `Some`.
pub fn min<T: 'static, V: Clone + PartialOrd + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(V,)>, Out = V> {
    extreme(value, Less)
}

/// The greatest of a value in each record. It is NaN only if they all are.
pub fn max<T: 'static, V: Clone + PartialOrd + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(V,)>, Out = V> {
    extreme(value, Greater)
}

/// The record with the least key. Of several, it is the one that [`collect`](super::collect) would list first.
pub fn min_by_key<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(T,)>, Out = T> {
    extreme_by_key(key, Less)
}

/// The record with the greatest key. Of several, it is the one that [`collect`](super::collect) would list first.
pub fn max_by_key<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(T,)>, Out = T> {
    extreme_by_key(key, Greater)
}

/// The `count` records with the greatest keys, greatest first, and level ones as [`collect`](super::collect)
/// would list them. No others are kept. For the least, wrap the key in [`Reverse`](std::cmp::Reverse).
pub fn top<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd>(
    count: usize,
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = Vec<T>> {
    let offer = Arc::new(move |top: &mut Vec<T>, new: &T| {
        let rank = key(new);
        let place = top.partition_point(|old| !beats(&rank, &key(old), Greater));
        if place < count {
            top.insert(place, new.clone());
        }
        top.truncate(count);
    });
    let add = Arc::clone(&offer);
    let merge = move |top: &mut Vec<T>, other: &Vec<T>| other.iter().for_each(|it| offer(top, it));
    // An earlier run may have kept more.
    let result = move |top: &Vec<T>| top.iter().take(count).cloned().collect();
    fold_into(Vec::new(), move |top, record: &T| add(top, record), merge, result)
}
