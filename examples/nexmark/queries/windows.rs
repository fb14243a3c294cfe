//! The queries over windows of seconds.

use nexmark::event::Event;
use postroom::aggregates::{all_max_by_key, count};
use postroom::{CoGroup, Either, ParallelStream, Session, Sliding, Tumbling, Windowed};

use super::support::{Events, SECOND, bids};

/// Hot items: every two seconds, the auctions with the most bids in the last ten. Auction, window's end, bids.
pub(crate) fn q5(events: Events) -> ParallelStream<(usize, i64, u64)> {
    bids(events, |bid| bid.auction)
        .key_by(|auction| *auction)
        .window(Sliding::of(10 * SECOND).every(2 * SECOND))
        .aggregate("bids", count())
        .across_keys("hottest", all_max_by_key(|it: &Windowed<usize, u64>| it.value))
        .flat_map(|hottest| hottest.value)
        .map(|it| (it.key, it.window.end.as_millis(), it.value))
        .boxed()
}

/// Highest bid: those with the highest price of their ten seconds. Auction, bidder, price, time.
pub(crate) fn q7(events: Events) -> ParallelStream<(usize, usize, usize, u64)> {
    bids(events, |bid| (bid.auction, bid.bidder, bid.price, bid.date_time))
        .window_all(Tumbling::of(10 * SECOND))
        .aggregate("highest", all_max_by_key(|&(_, _, price, _)| price))
        .flat_map(|highest| highest.value)
        .boxed()
}

/// New users: those who open an auction in the ten seconds in which they joined. Person, name, window's start.
pub(crate) fn q8(events: Events) -> ParallelStream<(usize, String, i64)> {
    let sides = events.filter_map(|event| match event {
        Event::Person(person) => Some(Either::Left((person.id, person.name))),
        Event::Auction(auction) => Some(Either::Right(auction.seller)),
        Event::Bid(_) => None,
    });
    sides
        .key_by_sides(|(person, _)| *person, |seller| *seller)
        .window(Tumbling::of(10 * SECOND))
        .aggregate("newcomers", CoGroup::default())
        .filter_map(|Windowed { window, value: (mut persons, auctions), .. }| {
            auctions
                .first()
                .and(persons.pop())
                .map(|(id, name)| (id, name, window.start.as_millis()))
        })
        .boxed()
}

/// User sessions, which ten seconds of silence end: bidder, bids, start, end.
pub(crate) fn q11(events: Events) -> ParallelStream<(usize, u64, i64, i64)> {
    bids(events, |bid| bid.bidder)
        .key_by(|bidder| *bidder)
        .window(Session::with_gap(10 * SECOND))
        .aggregate("sessions", count())
        .map(|it| (it.key, it.value, it.window.start.as_millis(), it.window.end.as_millis()))
        .boxed()
}

/// Processing-time windows of ten seconds: bidder, bids, start.
pub(crate) fn q12(events: Events) -> ParallelStream<(usize, u64, i64)> {
    bids(events, |bid| bid.bidder)
        .key_by(|bidder| *bidder)
        .window(Tumbling::of(10 * SECOND).in_processing_time())
        .aggregate("bids", count())
        .map(|it| (it.key, it.value, it.window.start.as_millis()))
        .boxed()
}
