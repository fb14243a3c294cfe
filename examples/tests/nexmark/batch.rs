//! Each query as its SQL reads, over whole tables. It shares no code with the example.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use nexmark::event::{Auction, Bid, Event, Person};
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct Tables {
    persons: Vec<Person>,
    auctions: Vec<Auction>,
    bids: Vec<Bid>,
}

fn group<K: Ord, T>(
    rows: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    rows.into_iter().for_each(|row| groups.entry(key(&row)).or_default().push(row));
    groups
}

fn formatted(bid: &Bid, format: &str) -> String {
    jiff::Timestamp::from_millisecond(bid.date_time as i64).unwrap().strftime(format).to_string()
}

fn mean(prices: &[usize]) -> f64 {
    prices.iter().sum::<usize>() as f64 / prices.len() as f64
}

/// The prices of each band, of which the first is all.
const BANDS: [std::ops::Range<usize>; 4] =
    [0..usize::MAX, 0..10_000, 10_000..1_000_000, 1_000_000..usize::MAX];

fn by_band<'a>(bids: &[&'a Bid]) -> impl Iterator<Item = (usize, Vec<&'a Bid>)> {
    let bands = BANDS
        .map(|band| Vec::from_iter(bids.iter().copied().filter(|it| band.contains(&it.price))));
    bands.into_iter().enumerate()
}

fn counts(bids: &[&Bid]) -> Value {
    let distinct = |of: fn(&&Bid) -> usize| BTreeSet::from_iter(bids.iter().map(of)).len();
    json!([bids.len(), distinct(|it| it.bidder), distinct(|it| it.auction)])
}

impl Tables {
    pub(crate) fn of(events: impl Iterator<Item = Event>) -> Self {
        let mut tables = Self::default();
        for event in events {
            match event {
                Event::Person(person) => tables.persons.push(person),
                Event::Auction(auction) => tables.auctions.push(auction),
                Event::Bid(bid) => tables.bids.push(bid),
            }
        }
        tables
    }

    /// In the order in which they close.
    fn sales(&self) -> Vec<(&Auction, &Bid)> {
        let winner = |auction: &Auction| {
            let is_valid = |bid: &&Bid| {
                bid.auction == auction.id
                    && (auction.date_time..=auction.expires).contains(&bid.date_time)
            };
            self.bids.iter().filter(is_valid).min_by_key(|bid| (Reverse(bid.price), bid.date_time))
        };
        let mut sales =
            Vec::from_iter(self.auctions.iter().filter_map(|it| Some((it, winner(it)?))));
        sales.sort_by_key(|(auction, _)| (auction.expires, auction.id));
        sales
    }

    fn query_of_one_bid(number: usize, bid: &Bid) -> Option<Value> {
        let Bid { auction, bidder, price, channel, url, date_time, extra } = bid;
        let euros = *price as f64 * 0.908;
        Some(match number {
            0 => json!(bid),
            1 => json!([auction, bidder, euros, date_time]),
            2 if auction % 123 == 0 => json!([auction, price]),
            10 => json!([formatted(bid, "/dt=%F/hm=%H%%3A%M"), bid]),
            13 => json!([auction, bidder, price, date_time, format!("label {}", auction % 10_000)]),
            14 if euros > 1_000_000.0 && euros < 50_000_000.0 => {
                let hour: u8 = formatted(bid, "%H").parse().unwrap();
                let kinds =
                    [((8..=18).contains(&hour), "dayTime"), (hour <= 6 || hour >= 20, "nightTime")];
                let kind = kinds.iter().find(|it| it.0).map_or("otherTime", |it| it.1);
                json!([
                    auction,
                    bidder,
                    euros,
                    kind,
                    date_time,
                    extra.bytes().filter(|it| *it == b'c').count()
                ])
            }
            21 => {
                let id = match &*channel.to_lowercase() {
                    "apple" => "0",
                    "google" => "1",
                    "facebook" => "2",
                    "baidu" => "3",
                    _ => url.split_once("&channel_id=")?.1,
                };
                json!([auction, bidder, price, channel, id])
            }
            22 => json!([auction, bidder, price, channel, Vec::from_iter(url.split('/'))[3..6]]),
            _ => return None,
        })
    }

    pub(crate) fn query(&self, number: usize) -> Vec<Value> {
        let Self { persons, auctions, bids } = self;
        let mut rows = Vec::new();
        match number {
            3 => {
                for it in persons.iter().filter(|it| matches!(&*it.state, "or" | "id" | "ca")) {
                    let own = auctions.iter().filter(|auction| auction.seller == it.id && auction.category == 10);
                    rows.extend(own.map(|auction| json!([it.name, it.city, it.state, auction.id])));
                }
            }
            4 => {
                for (category, sales) in group(self.sales(), |it| it.0.category) {
                    let prices = Vec::from_iter(sales.iter().map(|it| it.1.price));
                    rows.push(json!([prices.len(), [category, prices.len(), mean(&prices)]]));
                }
            }
            5 => {
                let windows = bids.iter().flat_map(|bid| (1..=5).map(move |it| ((bid.date_time / 2000 + it) * 2000, bid)));
                for (end, bids) in group(windows, |it| it.0) {
                    let counts = group(bids, |it| it.1.auction);
                    let most = counts.values().map(Vec::len).max().unwrap();
                    rows.extend(counts.iter().filter(|it| it.1.len() == most).map(|it| json!([it.0, end, most])));
                }
            }
            6 => {
                for (seller, sales) in group(self.sales(), |it| it.0.seller) {
                    let prices = Vec::from_iter(sales.iter().map(|it| it.1.price));
                    rows.extend((1..=prices.len()).map(|end| json!([seller, mean(&prices[end.saturating_sub(10)..end])])));
                }
            }
            7 => {
                for bids in group(bids, |it| it.date_time / 10_000).into_values() {
                    let highest = bids.iter().map(|it| it.price).max();
                    let best = bids.iter().filter(|it| Some(it.price) == highest);
                    rows.extend(best.map(|it| json!([it.auction, it.bidder, it.price, it.date_time])));
                }
            }
            8 => {
                let sellers = BTreeSet::from_iter(auctions.iter().map(|it| (it.seller, it.date_time / 10_000)));
                let new = persons.iter().filter(|it| sellers.contains(&(it.id, it.date_time / 10_000)));
                rows.extend(new.map(|it| json!([it.id, it.name, it.date_time / 10_000 * 10_000])));
            }
            9 => rows.extend(self.sales().into_iter().map(|(lot, bid)| {
                json!([
                    {"id": lot.id, "seller": lot.seller, "category": lot.category, "opens": lot.date_time, "expires": lot.expires},
                    {"auction": bid.auction, "bidder": bid.bidder, "price": bid.price, "time": bid.date_time},
                ])
            })),
            11 => {
                for (bidder, bids) in group(bids, |it| it.bidder) {
                    for run in bids.chunk_by(|a, b| b.date_time <= a.date_time + 10_000) {
                        rows.push(json!([bidder, run.len(), run[0].date_time, run[run.len() - 1].date_time + 10_000]));
                    }
                }
            }
            12 => rows.extend(group(bids, |it| it.bidder).iter().map(|(bidder, bids)| json!([bidder, bids.len()]))),
            15 => {
                for (day, bids) in group(bids, |it| formatted(it, "%F")) {
                    rows.extend(by_band(&bids).map(|(band, bids)| json!([day, band, counts(&bids)])));
                }
            }
            16 => {
                for ((day, channel), bids) in group(bids, |it| (formatted(it, "%F"), it.channel.clone())) {
                    for (band, bids) in by_band(&bids).filter(|it| !it.1.is_empty()) {
                        let part = |format| formatted(bids[bids.len() - 1], format).parse::<u32>().unwrap();
                        rows.push(json!([day, [channel, band], counts(&bids), part("%H") * 60 + part("%M")]));
                    }
                }
            }
            17 => {
                for ((day, auction), bids) in group(bids, |it| (formatted(it, "%F"), it.auction)) {
                    let all = Vec::from_iter(bids.iter().map(|it| it.price));
                    let bands = Vec::from_iter(by_band(&bids).skip(1).map(|it| it.1.len()));
                    let (least, most, total) = (all.iter().min(), all.iter().max(), all.iter().sum::<usize>());
                    rows.push(json!([day, auction, [all.len(), bands, least, most, mean(&all), total]]));
                }
            }
            18 => {
                for bids in group(bids, |it| (it.bidder, it.auction)).into_values() {
                    let lasts = (1..=bids.len()).filter_map(|end| bids[..end].iter().min_by_key(|it| Reverse(it.date_time)));
                    rows.extend(lasts.map(|it| json!([it.bidder, it.auction, it.price, it.date_time])));
                }
            }
            19 => {
                for bids in group(bids, |it| it.auction).into_values() {
                    let mut so_far = Vec::new();
                    for bid in bids {
                        so_far.push((bid.auction, bid.bidder, bid.price));
                        so_far.sort_by_key(|it| Reverse(it.2));
                        rows.push(json!(so_far[..so_far.len().min(10)]));
                    }
                }
            }
            20 => {
                for auction in auctions.iter().filter(|it| it.category == 10) {
                    rows.extend(bids.iter().filter(|it| it.auction == auction.id).map(|bid| json!([bid, auction])));
                }
            }
            _ => rows.extend(bids.iter().filter_map(|bid| Self::query_of_one_bid(number, bid))),
        }
        rows
    }
}
