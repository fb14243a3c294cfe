//! The queries over auctions that have closed.

use std::cmp::Reverse;
use std::time::Duration;

use nexmark::event::Event;
use postroom::aggregates::{count, max_by_key, mean, top};
use postroom::{ByCount, Either, ParallelStream, Session, Tumbling, Updates};
use serde::{Deserialize, Serialize};

use super::support::{Events, SECOND};

const MILLISECOND: Duration = Duration::from_millis(1);
/// Longer than any auction of the generator's.
const LONGEST: Duration = SECOND.saturating_mul(60);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lot {
    id: usize,
    seller: usize,
    category: usize,
    expires: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Offer {
    auction: usize,
    bidder: usize,
    price: usize,
    time: u64,
}

type Sale = (Lot, Offer);

fn lot_or_offer(event: Event) -> Option<Either<Offer, Lot>> {
    match event {
        Event::Bid(it) => Some(Either::Left(Offer {
            auction: it.auction,
            bidder: it.bidder,
            price: it.price,
            time: it.date_time,
        })),
        Event::Auction(it) => Some(Either::Right(Lot {
            id: it.id,
            seller: it.seller,
            category: it.category,
            expires: it.expires,
        })),
        Event::Person(_) => None,
    }
}

/// Winning bids: each auction as it closes, with the first of its highest bids.
pub(crate) fn q9(events: Events) -> ParallelStream<Sale> {
    let until_it_closes = |(lot, offer): &Sale| Duration::from_millis(lot.expires + 1 - offer.time);
    events
        .filter_map(lot_or_offer)
        .key_by_sides(|offer| offer.auction, |lot| lot.id)
        .table_join("offers", Updates::upserts().valid_for(LONGEST), |offer, lot| {
            Some((*lot?, offer))
        })
        .filter_map(|sale| sale.filter(|(lot, offer)| offer.time <= lot.expires))
        .key_by(|(lot, _)| lot.id)
        .window(Session::with_gap_from(until_it_closes))
        .aggregate("winners", max_by_key(|(_, offer): &Sale| offer.price))
        .map(|winner| winner.value)
        .boxed()
}

/// Average price for a category, after each sale: category, sales so far, their mean price.
pub(crate) fn q4(events: Events) -> ParallelStream<(usize, u64, f64)> {
    q9(events)
        .key_by(|(lot, _)| lot.category)
        .aggregate("prices", (count(), mean(|(_, offer): &Sale| offer.price)))
        .map(|(category, (sales, price))| (category, sales, price))
        .boxed()
}

/// Average selling price, after each sale: seller, and the mean price of their last ten.
pub(crate) fn q6(events: Events) -> ParallelStream<(usize, f64)> {
    q9(events)
        // The sales come from several threads. This orders a seller's by time, and then by auction.
        .key_by(|(lot, _)| lot.seller)
        .window(Tumbling::of(MILLISECOND))
        .aggregate("in order", top(usize::MAX, |(lot, _): &Sale| Reverse(lot.id)))
        .flat_map(|sales| sales.value)
        .key_by(|(lot, _)| lot.seller)
        .window(ByCount::of(10).every(1))
        .aggregate("last ten", mean(|(_, offer): &Sale| offer.price))
        .map(|last_ten| (last_ten.key, last_ten.value))
        .boxed()
}
