//! The queries over auctions that have closed.

use std::cmp::Reverse;
use std::time::Duration;

use nexmark::event::Event;
use postroom::aggregates::{count, max_by_key, mean, top};
use postroom::{ByCount, Either, KeyState, ParallelStream, Session, Timer, Tumbling};
use serde::{Deserialize, Serialize};

use super::support::{Events, time};

const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lot {
    id: usize,
    seller: usize,
    category: usize,
    opens: u64,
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
            opens: it.date_time,
            expires: it.expires,
        })),
        Event::Person(_) => None,
    }
}

/// An auction once it has come, its highest price, and the bids that came before it.
type Bidding = (Option<Lot>, Option<usize>, Vec<Offer>);

/// The bids that raise the price of an open auction. A key is forgotten when its last timer fires.
fn raises(events: Events) -> ParallelStream<Sale> {
    let sides = events.filter_map(lot_or_offer).key_by_sides(|offer| offer.auction, |lot| lot.id);
    let raises = sides.process_with("bidding", |side, state: &mut KeyState<_, Bidding>, cx| {
        if state.or_default().0.is_none() {
            let needed_until = side.either(|offer| offer.time, |lot| lot.expires);
            state.set_timer(Timer::event(time(needed_until.next_multiple_of(1000))));
        }
        let (lot, highest, offers) = state.or_default();
        side.either(|offer| offers.push(offer), |opened| *lot = Some(opened));
        let Some(lot) = *lot else { return Ok(()) };
        for offer in offers.drain(..).filter(|it| (lot.opens..=lot.expires).contains(&it.time)) {
            if Some(offer.price) > *highest {
                *highest = Some(offer.price);
                cx.emit_at((lot, offer), time(offer.time));
            }
        }
        Ok(())
    });
    raises.boxed()
}

/// Winning bids: each auction as it closes, with the first of its highest bids.
pub(crate) fn q9(events: Events) -> ParallelStream<Sale> {
    let until_it_closes = |(lot, offer): &Sale| Duration::from_millis(lot.expires + 1 - offer.time);
    raises(events)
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
