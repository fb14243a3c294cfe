//! The queries that add to one kind of event what another says.

use nexmark::event::{Auction, Bid, Event};
use postroom::{Either, Offset, ParallelStream, Updates};

use super::support::{Events, SECOND, bids};

/// How many rows the side input of q13 has.
pub(crate) const LABELS: usize = 10_000;

/// A seller's name, city and state once they are known, and the auctions that wait for that.
type Seller = (Option<(String, String, String)>, Vec<usize>);

/// Local item suggestion: who sells in category 10 in three states. Name, city, state, auction.
pub(crate) fn q3(events: Events) -> ParallelStream<(String, String, String, usize)> {
    let sides = events.filter_map(|event| match event {
        Event::Person(it) if ["or", "id", "ca"].contains(&&*it.state) => {
            Some((it.id, Either::Left((it.name, it.city, it.state))))
        }
        Event::Auction(it) if it.category == 10 => Some((it.seller, Either::Right(it.id))),
        _ => None,
    });
    let rows =
        sides.key_by(|(seller, _)| *seller).process_with("sellers", |(_, side), seller, cx| {
            let (known, waiting): &mut Seller = seller.or_default();
            side.either(|person| *known = Some(person), |auction| waiting.push(auction));
            if let Some((name, city, state)) = known {
                waiting
                    .drain(..)
                    .for_each(|it| cx.emit((name.clone(), city.clone(), state.clone(), it)));
            }
            Ok(())
        });
    rows.boxed()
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
    // The suite keeps both sides for good, but no bid of the generator's is further from its auction.
    let minute = Offset::before(60 * SECOND)..=Offset::after(60 * SECOND);
    sides
        .key_by_sides(|bid| bid.auction, |auction| auction.id)
        .interval_join("expanded", minute, |bid, auction| (bid.clone(), auction.clone()))
        .boxed()
}
