//! The queries that give a key's standing after each of its bids.

use postroom::ParallelStream;
use postroom::aggregates::{max_by_key, top};

use super::support::{Events, bids};

/// Last bid: bidder and auction, then the price and time of their latest bid.
pub(crate) fn q18(events: Events) -> ParallelStream<(usize, usize, usize, u64)> {
    bids(events, |bid| (bid.bidder, bid.auction, bid.price, bid.date_time))
        .key_by(|&(bidder, auction, ..)| (bidder, auction))
        .aggregate("last", max_by_key(|&(_, _, _, time)| time))
        .map(|(_, last)| last)
        .boxed()
}

/// Auction, bidder and price.
type Offer = (usize, usize, usize);

/// Top ten prices: an auction's ten highest bids, highest first.
pub(crate) fn q19(events: Events) -> ParallelStream<Vec<Offer>> {
    bids(events, |bid| (bid.auction, bid.bidder, bid.price))
        .key_by(|&(auction, ..)| auction)
        .aggregate("top ten", top(10, |&(_, _, price)| price))
        .map(|(_, top_ten)| top_ten)
        .boxed()
}
