//! A job with each of the ready-made steps, whose names and types never change.

use std::fmt::Debug;
use std::time::Duration;

use postroom::aggregates::{collect, count, count_distinct, max_by_key, mean, min, sum, top};
use postroom::{
    ByCount, Calendar, Either, EventTime, Input, Offset, Pipeline, Session, Stream, Tumbling,
    Updates, Windowed,
};
use postroom_tests::*;

const HOUR: Duration = Duration::from_secs(3600);

/// Those that have state between two records.
pub(super) const NAMES: [&str; 10] =
    ["once", "running", "table", "pattern", "outer", "pairs", "sort", "count", "visits", "days"];

/// Logs each result, and passes on a number that depends on all of it.
fn digest<T: Debug>(out: &Log) -> impl FnMut(T) -> u32 + use<T> {
    let out = out.clone();
    move |result| {
        let text = format!("{result:?}");
        let digest = crc32fast::hash(text.as_bytes()) % 1000;
        out.push(text);
        digest
    }
}

fn side(n: u32) -> Either<u32, u32> {
    if n % 5 < 3 { Either::Left(n) } else { Either::Right(n) }
}

/// Each record is a number of minutes, and they rise.
pub(super) fn job(minutes: Input<i64>, out: &Log) -> Pipeline {
    let (same, odd) = (|n: &u32| *n, |n: &u32| n % 2);
    let time = EventTime::of(|minute: &i64| at(minute * 60_000)).disorder(HOUR / 6);
    Stream::from_inputs([minutes], time)
        .map(|minute| (minute * minute % 997) as u32)
        .key_by(same)
        .deduplicate("once", HOUR)
        .key_by(odd)
        .sort_by_time("sort")
        .key_by(odd)
        .aggregate("running", (count(), sum(same), mean(same), min(same), max_by_key(same)))
        .map(digest(out))
        .map(side)
        .key_by_sides(odd, odd)
        .table_join("table", Updates::upserts(), |left, right| (left, right.copied()))
        .map(digest(out))
        .map(side)
        .key_by_sides(|n| n % 7, |n| n % 7)
        .followed_by("pattern", HOUR, |left, right| (left, right.copied()))
        .map(digest(out))
        .map(side)
        .boxed()
        .key_by_sides(|n| n % 11, |n| n % 11)
        .full_interval_join("outer", Offset::ZERO..=Offset::after(HOUR / 2), |left, right| {
            (left.copied(), right.copied())
        })
        .map(digest(out))
        .map(side)
        .key_by_sides(odd, odd)
        .window_join("pairs", Tumbling::of(HOUR), |left, right| (*left, *right))
        .map(digest(out))
        .boxed()
        .key_by(odd)
        .window(ByCount::of(5).every(3))
        .aggregate("count", collect(same))
        .map(digest(out))
        .key_by(odd)
        .window(Session::with_gap(2 * HOUR).at_most(3 * HOUR))
        .aggregate("visits", count_distinct(same))
        .map(digest(out))
        .key_by(odd)
        .window(Calendar::days("UTC").unwrap())
        .aggregate("days", count())
        .across_keys("best", top(1, |it: &Windowed<u32, u64>| it.value))
        .map(digest(out))
        .for_each("out", |_| Ok(()))
        .boxed()
}
