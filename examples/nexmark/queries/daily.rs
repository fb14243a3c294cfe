//! The reports for each day, in UTC. Where the suite has a column for each band of prices, these have a row.

use std::convert::identity;

use nexmark::event::Bid;
use postroom::aggregates::{Combinable, count, count_distinct, max, mean, min, sum};
use postroom::{BoxError, Calendar, ParallelStream};

use super::support::{Events, bids};

type Rows<Row> = Result<ParallelStream<Row>, BoxError>;
/// From 1 for the cheapest to 3, or 0 for all prices.
type Band = u8;
/// Bids, different bidders, and different auctions.
type Counts = (u64, u64, u64);

fn band(price: usize) -> Band {
    1 + u8::from(price >= 10_000) + u8::from(price >= 1_000_000)
}

/// Each bid twice: in its own band, and in that of all prices.
fn in_bands(events: Events) -> ParallelStream<(Band, Bid)> {
    bids(events, identity).flat_map(|bid| [(0, bid.clone()), (band(bid.price), bid)]).boxed()
}

fn counts() -> impl Combinable<In = (Band, Bid), Out = Counts> {
    let bidders = count_distinct(|it: &(Band, Bid)| it.1.bidder);
    (count(), bidders, count_distinct(|it: &(Band, Bid)| it.1.auction))
}

/// Bidding statistics: day, band, counts.
pub(crate) fn q15(events: Events) -> Rows<(String, Band, Counts)> {
    let days = Calendar::days("UTC")?;
    Ok(in_bands(events)
        .key_by(|(band, _)| *band)
        .window(days.clone())
        .aggregate("counts", counts())
        .map(move |day| (days.date_of(day.window).to_string(), day.key, day.value))
        .boxed())
}

/// Channel statistics: day, channel and band, counts, and the last minute of the day that had a bid.
pub(crate) fn q16(events: Events) -> Rows<(String, (String, Band), Counts, u64)> {
    let days = Calendar::days("UTC")?;
    Ok(in_bands(events)
        .key_by(|(band, bid)| (bid.channel.clone(), *band))
        .window(days.clone())
        .aggregate("counts", (counts(), max(|it: &(Band, Bid)| it.1.date_time / 60_000 % 1440)))
        .map(move |day| (days.date_of(day.window).to_string(), day.key, day.value.0, day.value.1))
        .boxed())
}

/// Bids, those in each band, and the least, greatest, mean and total price.
type Prices = (u64, (i128, i128, i128), usize, usize, f64, i128);

/// Auction statistics: day, auction, prices.
pub(crate) fn q17(events: Events) -> Rows<(String, usize, Prices)> {
    let (days, price) = (Calendar::days("UTC")?, |&(_, price): &(usize, usize)| price);
    let in_band = |wanted| sum(move |it| u8::from(band(price(it)) == wanted));
    let bands = (in_band(1), in_band(2), in_band(3));
    Ok(bids(events, |bid| (bid.auction, bid.price))
        .key_by(|(auction, _)| *auction)
        .window(days.clone())
        .aggregate("prices", (count(), bands, min(price), max(price), mean(price), sum(price)))
        .map(move |day| (days.date_of(day.window).to_string(), day.key, day.value))
        .boxed())
}
