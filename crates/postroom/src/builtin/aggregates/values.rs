//! Aggregates that keep a value of each record.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fold::{Combinable, ready_made};

/// A value of each record, in the order in which they came. A sliding window or a session lists its
/// earlier parts first.
pub fn collect<T: 'static, V: Clone + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = Vec<V>, Out = Vec<V>> {
    ready_made(
        "collect",
        Vec::new(),
        move |all: &mut Vec<V>, record: &T| all.push(value(record)),
        |all, other| all.extend_from_slice(other),
        Vec::clone,
    )
}

/// How many different values there are, exactly. It keeps one of each.
pub fn count_distinct<T: 'static, V: Clone + Ord + Serialize + DeserializeOwned + 'static>(
    value: impl Fn(&T) -> V + 'static,
) -> impl Combinable<In = T, Accumulator = BTreeSet<V>, Out = u64> {
    let add = move |seen: &mut BTreeSet<V>, record: &T| _ = seen.insert(value(record));
    ready_made(
        "count_distinct",
        BTreeSet::new(),
        add,
        |seen, other| seen.extend(other.iter().cloned()),
        |seen| seen.len() as u64,
    )
}
