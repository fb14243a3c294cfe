//! The queries that look at one bid at a time.

use std::convert::identity;

use nexmark::event::Bid;
use postroom::ParallelStream;

use super::support::{Events, bids};

/// Pass-through: every bid.
pub(crate) fn q0(events: Events) -> ParallelStream<Bid> {
    bids(events, identity)
}

fn euros(bid: &Bid) -> f64 {
    0.908 * bid.price as f64
}

/// Currency conversion: auction, bidder, price in euros, time.
pub(crate) fn q1(events: Events) -> ParallelStream<(usize, usize, f64, u64)> {
    bids(events, |bid| (bid.auction, bid.bidder, euros(&bid), bid.date_time))
}

/// Selection: auction and price, for one auction in 123.
pub(crate) fn q2(events: Events) -> ParallelStream<(usize, usize)> {
    bids(events, |bid| (bid.auction, bid.price)).filter(|(auction, _)| auction % 123 == 0).boxed()
}

/// Calculation: auction, bidder, price in euros, time of day, time, and how often `c` is in the extra text.
pub(crate) fn q14(events: Events) -> ParallelStream<(usize, usize, f64, &'static str, u64, usize)> {
    let row = |bid: Bid| {
        let time_of_day = match bid.date_time / 3_600_000 % 24 {
            8..=18 => "dayTime",
            0..=6 | 20.. => "nightTime",
            _ => "otherTime",
        };
        (
            bid.auction,
            bid.bidder,
            euros(&bid),
            time_of_day,
            bid.date_time,
            bid.extra.matches('c').count(),
        )
    };
    bids(events, row).filter(|row| row.2 > 1e6 && row.2 < 5e7).boxed()
}

/// Channel id: auction, bidder, price, channel, and its id, for the bids that have one.
pub(crate) fn q21(events: Events) -> ParallelStream<(usize, usize, usize, String, String)> {
    let row = |bid: Bid| {
        let known = ["apple", "google", "facebook", "baidu"]
            .iter()
            .position(|it| bid.channel.eq_ignore_ascii_case(it));
        let in_url =
            || bid.url.split('&').find_map(|it| it.strip_prefix("channel_id=")).map(str::to_owned);
        let id = known.map(|id| id.to_string()).or_else(in_url)?;
        Some((bid.auction, bid.bidder, bid.price, bid.channel, id))
    };
    bids(events, identity).filter_map(row).boxed()
}

/// URL directories: auction, bidder, price, channel, and the first three folders of the URL.
pub(crate) fn q22(events: Events) -> ParallelStream<(usize, usize, usize, String, Vec<String>)> {
    bids(events, |bid| {
        let folders = bid.url.split('/').skip(3).take(3).map(str::to_owned).collect();
        (bid.auction, bid.bidder, bid.price, bid.channel, folders)
    })
}
