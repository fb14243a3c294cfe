//! The queries that add to one kind of event what another says.

use std::ops::RangeInclusive;
use std::time::Duration;

use nexmark::event::{Auction, Bid, Event};
use postroom::{Either, Offset, ParallelStream, Updates};

use super::support::{Events, SECOND, bids};

/// How many rows the side input of q13 has.
pub(crate) const LABELS: usize = 10_000;

/// The suite keeps both sides for good. The generator refers to nothing further away than these joins look.
fn within(time: Duration) -> RangeInclusive<Offset> {
    Offset::before(time)..=Offset::after(time)
}

/// Local item suggestion: who sells in category 10 in three states. Name, city, state, auction.
pub(crate) fn q3(events: Events) -> ParallelStream<(String, String, String, usize)> {
    let sides = events.filter_map(|event| match event {
        Event::Person(it) if ["or", "id", "ca"].contains(&&*it.state) => {
            Some(Either::Left((it.id, it.name, it.city, it.state)))
        }
        Event::Auction(it) if it.category == 10 => Some(Either::Right((it.seller, it.id))),
        _ => None,
    });
    sides
        .key_by_sides(|person| person.0, |auction| auction.0)
        .interval_join("sellers", within(3600 * SECOND), |(_, name, city, state), (_, auction)| {
            (name.clone(), city.clone(), state.clone(), *auction)
        })
        .boxed()
}

/// Bounded side input: auction, bidder, price, time, and the label of the auction's last four digits.
pub(crate) fn q13(
    events: Events,
    labels: ParallelStream<(usize, String)>,
) -> ParallelStream<(usize, usize, usize, u64, String)> {
    bids(events, |bid| (bid.auction, bid.bidder, bid.price, bid.date_time))
        .connect(labels)
        .key_by_sides(|bid| bid.0 % LABELS, |label| label.0)
        .table_join("labelled", Updates::upserts(), |bid, label| {
            Some((bid.0, bid.1, bid.2, bid.3, label?.1.clone()))
        })
        .filter_map(|row| row)
        .boxed()
}

/// Each bid in category 10, with its auction.
pub(crate) fn q20(events: Events) -> ParallelStream<(Bid, Auction)> {
    let sides = events.filter_map(|event| match event {
        Event::Bid(bid) => Some(Either::Left(bid)),
        Event::Auction(auction) if auction.category == 10 => Some(Either::Right(auction)),
        _ => None,
    });
    sides
        .key_by_sides(|bid| bid.auction, |auction| auction.id)
        .interval_join("expanded", within(60 * SECOND), |bid, auction| {
            (bid.clone(), auction.clone())
        })
        .boxed()
}
