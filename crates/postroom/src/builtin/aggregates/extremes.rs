//! The least and the greatest.

use std::cmp::Ordering::{self, Greater, Less};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fold::{Combinable, Stored, ready_made};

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
    name: &'static str,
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
    ready_made(name, None, move |best, record: &T| offer(best, value(record)), merge, best)
}

/// Keeps the records that `offer` lets into a list.
fn shortlist<T: Clone + Stored, U: 'static>(
    name: &'static str,
    offer: impl Fn(&mut Vec<T>, &T) + 'static,
    result: impl Fn(&Vec<T>) -> U + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = U> {
    let offer = Arc::new(offer);
    let add = Arc::clone(&offer);
    let merge =
        move |list: &mut Vec<T>, other: &Vec<T>| other.iter().for_each(|it| offer(list, it));
    ready_made(name, Vec::new(), move |list, record: &T| add(list, record), merge, result)
}

/// Lets in the `count` records whose keys are furthest to that `side`.
fn furthest<T: Clone, K: PartialOrd>(
    count: usize,
    key: impl Fn(&T) -> K,
    side: Ordering,
) -> impl Fn(&mut Vec<T>, &T) {
    move |list, new| {
        let rank = key(new);
        let place = list.partition_point(|old| !beats(&rank, &key(old), side));
        if place < count {
            list.truncate(count - 1);
            // A list would otherwise start with room for four.
            list.reserve_exact(usize::from(list.is_empty()));
            list.insert(place, new.clone());
        }
    }
}

/// Lets in all the records that tie for the key furthest to that `side`.
fn level<T: Clone, K: PartialOrd>(
    key: impl Fn(&T) -> K,
    side: Ordering,
) -> impl Fn(&mut Vec<T>, &T) {
    move |list, new| {
        let rank = key(new);
        match list.first().map(&key) {
            Some(best) if beats(&best, &rank, side) => return,
            Some(best) if beats(&rank, &best, side) => list.clear(),
            _ => {}
        }
        list.push(new.clone());
    }
}

/// The least of a value in each record. It is NaN only if they all are, and as in Rust `None` is less than
/// any `Some`.
pub fn min<T: 'static, V: Clone + PartialOrd + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(V,)>, Out = V> {
    extreme("min", value, Less)
}

/// The greatest of a value in each record. It is NaN only if they all are.
pub fn max<T: 'static, V: Clone + PartialOrd + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = Option<(V,)>, Out = V> {
    extreme("max", value, Greater)
}

/// The record with the least key. Of several, it is the one that [`collect`](super::collect) would list first.
pub fn min_by_key<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd + 'static>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = T> {
    shortlist("min_by_key", furthest(1, key, Less), |list| list[0].clone())
}

/// The record with the greatest key. Of several, it is the one that [`collect`](super::collect) would list first.
pub fn max_by_key<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd + 'static>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = T> {
    shortlist("max_by_key", furthest(1, key, Greater), |list| list[0].clone())
}

/// All the records that tie for the least key, as [`collect`](super::collect) would list them.
pub fn all_min_by_key<
    T: Clone + Serialize + DeserializeOwned + 'static,
    K: PartialOrd + 'static,
>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = Vec<T>> {
    shortlist("all_min_by_key", level(key, Less), Vec::clone)
}

/// All the records that tie for the greatest key, as [`collect`](super::collect) would list them.
pub fn all_max_by_key<
    T: Clone + Serialize + DeserializeOwned + 'static,
    K: PartialOrd + 'static,
>(
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = Vec<T>> {
    shortlist("all_max_by_key", level(key, Greater), Vec::clone)
}

/// The `count` records with the greatest keys, greatest first, and level ones as [`collect`](super::collect)
/// would list them. No others are kept. For the least, wrap the key in [`Reverse`](std::cmp::Reverse).
pub fn top<T: Clone + Serialize + DeserializeOwned + 'static, K: PartialOrd + 'static>(
    count: usize,
    key: impl Fn(&T) -> K + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<T>, Out = Vec<T>> {
    // An earlier run may have kept more.
    let result = move |top: &Vec<T>| top.iter().take(count).cloned().collect();
    shortlist("top", furthest(count, key, Greater), result)
}
