//! Six of Nexmark's queries, as the example has them.

mod events;
#[cfg(test)]
pub(crate) mod model;
#[allow(dead_code, reason = "the files have other queries too")]
#[path = "../../../examples/nexmark/queries"]
mod queries {
    pub(super) mod joins;
    pub(super) mod sales;
    pub(super) mod support;
    pub(super) mod windows;
}

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use events::Decoder;
pub(crate) use events::encoded;
use nexmark::event::Event;
use postroom::aggregates::max_by_key;
use postroom::{EventTime, Job, ParallelStream, Tumbling};
use queries::{joins, sales, windows};

use crate::events::Row;
use crate::operators::Digest;
use crate::run::Run;

type Query = fn(ParallelStream<Event>) -> ParallelStream<Row>;

/// Runs a query on one thread.
pub(crate) fn run(n: u64, query: Query) -> Result<Run> {
    let (events, (digest, result)) = (encoded(n), Digest::without_timer());
    let digest = Mutex::new(Some(digest));
    Run::timed(n, || {
        let job = Job::parallel("nexmark", 1, move |worker| {
            let digest =
                digest.lock().ok().and_then(|mut it| it.take()).ok_or("it was built twice")?;
            let events = worker.read(Decoder::new(events.clone()), EventTime::given());
            Ok(query(events.boxed()).sink("checksum", digest))
        });
        job.run()?;
        Ok(result.try_recv()?.0)
    })
}

fn row(key: usize, time: i64, value: u64) -> Row {
    Row { key: key as u64, time, value }
}

fn seller_row((name, city, state, auction): (String, String, String, usize)) -> Row {
    row(auction, (name.len() + city.len()) as i64, state.as_bytes()[0].into())
}

fn category_row((category, sales, price): (usize, u64, f64)) -> Row {
    row(category, sales.cast_signed(), price.to_bits())
}

fn hot_row((auction, end, bids): (usize, i64, u64)) -> Row {
    row(auction, end, bids)
}

fn bid_row((auction, bidder, price, time): (usize, usize, usize, u64)) -> Row {
    row(auction + (bidder << 32), time.cast_signed(), price as u64)
}

fn newcomer_row((person, name, start): (usize, String, i64)) -> Row {
    row(person, start, name.len() as u64)
}

fn session_row((bidder, bids, start, end): (usize, u64, i64, i64)) -> Row {
    row(bidder, end, bids + (end.abs_diff(start) << 32))
}

pub(crate) const Q3: Query = |events| joins::q3(events).map(seller_row).boxed();
/// Only a category's last row counts, since the others depend on the order of sales that close together.
pub(crate) const Q4: Query = |events| {
    let for_good = Tumbling::of(Duration::from_millis(i64::MAX.cast_unsigned()));
    let rows = sales::q4(events).map(category_row).key_by(|row| row.key).window(for_good);
    rows.aggregate("last", max_by_key(|row: &Row| row.time)).map(|last| last.value).boxed()
};
pub(crate) const Q5: Query = |events| windows::q5(events).map(hot_row).boxed();
pub(crate) const Q7: Query = |events| windows::q7(events).map(bid_row).boxed();
pub(crate) const Q8: Query = |events| windows::q8(events).map(newcomer_row).boxed();
pub(crate) const Q11: Query = |events| windows::q11(events).map(session_row).boxed();
