//! The generator's events as bytes, which every engine decodes on the clock. Making them takes several
//! times as long as any query, and so is off it. `flink/README.md` has the layout.

use std::sync::{Arc, Mutex, PoisonError};

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};
use postroom::{BoxError, Next, Source, SourceContext};

use super::queries::support::time;

const PERSON: u8 = 0;
const AUCTION: u8 = 1;
const BID: u8 = 2;
const EVENTS_PER_WATERMARK: u64 = 1000;

pub(super) fn generate(n: u64) -> impl Iterator<Item = Event> {
    let config = NexmarkConfig { base_time: 1_767_225_600_000, ..NexmarkConfig::default() };
    EventGenerator::new(config).take(n as usize)
}

/// The first `n` events. The last answer is kept, since each run asks again.
pub(crate) fn encoded(n: u64) -> Arc<Vec<u8>> {
    static LAST: Mutex<Option<(u64, Arc<Vec<u8>>)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(events, _)| *events != n);
    let encode_all = || {
        let mut bytes = Vec::new();
        generate(n).for_each(|event| encode(&event, &mut bytes));
        (n, Arc::new(bytes))
    };
    Arc::clone(&last.get_or_insert_with(encode_all).1)
}

fn encode(event: &Event, out: &mut Vec<u8>) {
    let (kind, numbers, texts): (_, &[usize], &[&String]) = match event {
        Event::Person(it) => (PERSON, &[it.id], &[&it.name, &it.city, &it.state]),
        Event::Auction(it) => (AUCTION, &[it.seller, it.id, it.category, it.expires as usize], &[]),
        Event::Bid(it) => (BID, &[it.bidder, it.auction, it.price], &[]),
    };
    out.push(kind);
    out.extend(event.timestamp().to_le_bytes());
    out.extend(numbers.iter().flat_map(|number| (*number as u64).to_le_bytes()));
    out.extend(texts.iter().flat_map(|text| [text.len() as u8].into_iter().chain(text.bytes())));
}

pub(super) struct Decoder {
    bytes: Arc<Vec<u8>>,
    read: usize,
    until_watermark: u64,
    latest: u64,
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    #[inline]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let field;
        (field, self.0) = self.0.split_first_chunk().expect("an event is whole");
        *field
    }

    #[inline]
    fn number(&mut self) -> usize {
        u64::from_le_bytes(self.take()) as usize
    }

    fn text(&mut self) -> String {
        let ([length], text) = (self.take(), self.0);
        self.0 = &text[length.into()..];
        String::from_utf8_lossy(&text[..length.into()]).into_owned()
    }
}

impl Decoder {
    pub(super) fn new(bytes: Arc<Vec<u8>>) -> Self {
        Self { bytes, read: 0, until_watermark: EVENTS_PER_WATERMARK, latest: 0 }
    }
}

impl Source for Decoder {
    type Out = Event;

    #[inline]
    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<Event>, BoxError> {
        let mut fields = Fields(&self.bytes[self.read..]);
        if fields.0.is_empty() {
            return Ok(Next::End);
        } else if self.until_watermark == 0 {
            self.until_watermark = EVENTS_PER_WATERMARK;
            return Ok(Next::Watermark(time(self.latest - 1)));
        }
        let ([kind], date_time, person) = (fields.take(), fields.number() as u64, fields.number());
        let none = String::new;
        let event = match kind {
            BID => {
                let (auction, price) = (fields.number(), fields.number());
                Event::Bid(Bid {
                    auction,
                    bidder: person,
                    price,
                    date_time,
                    channel: none(),
                    url: none(),
                    extra: none(),
                })
            }
            AUCTION => Event::Auction(Auction {
                id: fields.number(),
                category: fields.number(),
                expires: fields.number() as u64,
                seller: person,
                date_time,
                initial_bid: 0,
                reserve: 0,
                item_name: none(),
                description: none(),
                extra: none(),
            }),
            _ => Event::Person(Person {
                id: person,
                name: fields.text(),
                city: fields.text(),
                state: fields.text(),
                date_time,
                email_address: none(),
                credit_card: none(),
                extra: none(),
            }),
        };
        (self.read, self.latest) = (self.bytes.len() - fields.0.len(), date_time);
        self.until_watermark -= 1;
        Ok(Next::RecordAt(event, time(date_time)))
    }
}
