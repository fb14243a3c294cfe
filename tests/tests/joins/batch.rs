//! What each step gives, worked out from the whole of its input.

use postroom::Either;

use crate::kinds::{Kind, Record, Row, Side, is_delete};
use crate::play::clamp;

/// The results that are out at `watermark`, with their timestamps and sorted. `input` is in order of
/// arrival, and has no late record.
pub(crate) fn results(kind: Kind, input: &[(Side, i64)], watermark: i64) -> Vec<(i64, Row)> {
    let side = |pick: fn(Side) -> Option<Record>| {
        Vec::from_iter(input.iter().filter_map(|&(it, time)| Some((pick(it)?, i128::from(time)))))
    };
    let (lefts, rights) = (side(Either::left), side(Either::right));
    let (mut timed, mut at_once) = (Vec::new(), Vec::new());
    for &(left, time) in &lefts {
        let partners = rights.iter().copied().filter(|(right, _)| right.0 == left.0);
        let with = |right| (Some(left), right);
        match kind {
            Kind::Sort => timed.push((time, with(None))),
            Kind::Table { valid_for } => {
                let latest = partners.filter(|it| it.1 <= time).max_by_key(|it| it.1);
                let is_valid = |since| valid_for.is_none_or(|it| time < since + i128::from(it));
                let version = latest.filter(|it| !is_delete(&it.0) && is_valid(it.1));
                timed.push((time, with(version.map(|it| it.0))));
            }
            Kind::Pattern { within } => {
                let end = time + i128::from(within);
                let first =
                    partners.filter(|it| (time..=end).contains(&it.1)).min_by_key(|it| it.1);
                timed.push((first.map_or(end, |it| it.1), with(first.map(|it| it.0))));
            }
            Kind::Interval { left: is_outer, lower, upper, .. } => {
                let (bounds, before) = (i128::from(lower)..=upper.into(), at_once.len());
                let partners = partners.filter(|it| bounds.contains(&(it.1 - time)));
                at_once.extend(partners.map(|it| (time.max(it.1), with(Some(it.0)))));
                if is_outer && at_once.len() == before {
                    timed.push((time + i128::from(upper.max(0)), with(None)));
                }
            }
            Kind::Window { size } => {
                let last = window_end(time, size);
                let partners = partners.filter(|it| window_end(it.1, size) == last);
                timed.extend(partners.map(|it| (last, with(Some(it.0)))));
            }
        }
    }
    for &(right, time) in &rights {
        match kind {
            Kind::Sort => timed.push((time, (None, Some(right)))),
            Kind::Interval { right: true, lower, .. }
                if at_once.iter().all(|it| it.1.1 != Some(right)) =>
            {
                timed.push((time + i128::from((-lower).max(0)), (None, Some(right))));
            }
            _ => {}
        }
    }
    timed.retain(|(time, _)| clamp(*time) <= watermark && watermark > i64::MIN);
    let mut all =
        Vec::from_iter(timed.into_iter().chain(at_once).map(|(time, row)| (clamp(time), row)));
    all.sort();
    all
}

/// The last millisecond of a time's tumbling window.
pub(crate) fn window_end(time: i128, size: u64) -> i128 {
    time - time.rem_euclid(size.into()) + i128::from(size) - 1
}
