//! What `flights` and `flights_cluster` compute.

use std::time::Duration;

use postroom::{
    Aggregate, Chain, EventTime, Session, Stream, TimeOf, Timestamp, Tumbling, Windowed,
};
use postroom_io::timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::reading;

const HOUR: Duration = Duration::from_secs(3600);

/// A keyed, windowed computation over departures.
pub trait Query: 'static {
    /// The columns that it reads.
    type Row: Clone + Serialize + DeserializeOwned + Send + Sync + 'static;
    /// One of its results.
    type Out: Serialize + 'static;
    /// The columns of a result.
    const HEADER: &str;

    /// When the flight was to leave.
    fn scheduled(row: &Self::Row) -> Timestamp;

    /// What its windows are kept by.
    fn key(row: &Self::Row) -> &str;

    /// Adds its operators.
    fn windows<C: Chain<Self::Row>>(
        rows: Stream<Self::Row, C>,
    ) -> Stream<Self::Out, impl Chain<Self::Out, In = C::In>>;

    /// A window waits an hour for delayed flights. Any that come after that are late.
    fn time() -> EventTime<impl TimeOf<Self::Row>> {
        EventTime::of(Self::scheduled).disorder(HOUR)
    }
}

/// Flights and their total delay, by airport and hour.
#[derive(Debug)]
pub struct Hourly;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Departure {
    #[serde(serialize_with = "timestamp::serialize", deserialize_with = "reading::time")]
    scheduled: Timestamp,
    origin: String,
    delay_min: i32,
}

#[derive(Debug, Serialize)]
pub struct Hour {
    #[serde(with = "timestamp")]
    window_start: Timestamp,
    origin: String,
    flights: u64,
    total_delay_min: i64,
}

impl Query for Hourly {
    type Row = Departure;
    type Out = Hour;
    const HEADER: &str = "window_start,origin,flights,total_delay_min";

    fn scheduled(departure: &Departure) -> Timestamp {
        departure.scheduled
    }

    fn key(departure: &Departure) -> &str {
        departure.origin.trim()
    }

    fn windows<C: Chain<Departure>>(
        departures: Stream<Departure, C>,
    ) -> Stream<Hour, impl Chain<Hour, In = C::In>> {
        departures
            .key_by_ref(Self::key)
            .window(Tumbling::of(HOUR))
            .aggregate("delays", SumDelays)
            .map(|Windowed { key, window, value, .. }| Hour {
                window_start: window.start,
                origin: key,
                flights: value.flights,
                total_delay_min: value.delay_min,
            })
    }
}

/// All that is kept for one airport and hour.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    flights: u64,
    delay_min: i64,
}

struct SumDelays;

impl Aggregate for SumDelays {
    type In = Departure;
    type Accumulator = Totals;
    type Out = Totals;

    fn create(&self) -> Totals {
        Totals::default()
    }

    fn add(&self, totals: &mut Totals, departure: Departure) {
        self.merge(totals, &Totals { flights: 1, delay_min: departure.delay_min.into() });
    }

    fn merge(&self, totals: &mut Totals, other: &Totals) {
        totals.flights += other.flights;
        totals.delay_min += other.delay_min;
    }

    fn result(&self, totals: &Totals) -> Totals {
        *totals
    }
}

/// Each carrier's runs of flights that are at most 30 minutes apart.
#[derive(Debug)]
pub struct Sessions;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Flight {
    #[serde(serialize_with = "timestamp::serialize", deserialize_with = "reading::time")]
    scheduled: Timestamp,
    carrier: String,
}

#[derive(Debug, Serialize)]
pub struct Spell {
    #[serde(with = "timestamp")]
    start: Timestamp,
    #[serde(with = "timestamp")]
    end: Timestamp,
    carrier: String,
    flights: u64,
}

impl Query for Sessions {
    type Row = Flight;
    type Out = Spell;
    const HEADER: &str = "start,end,carrier,flights";

    fn scheduled(flight: &Flight) -> Timestamp {
        flight.scheduled
    }

    fn key(flight: &Flight) -> &str {
        flight.carrier.trim()
    }

    fn windows<C: Chain<Flight>>(
        flights: Stream<Flight, C>,
    ) -> Stream<Spell, impl Chain<Spell, In = C::In>> {
        flights
            .map(|flight| (flight.carrier, 1))
            .key_by_ref(|(carrier, _)| carrier.trim())
            .window(Session::with_gap(HOUR / 2))
            .reduce("spells", |(carrier, a), (_, b)| (carrier, a + b))
            .map(|Windowed { key, window, value: (_, flights), .. }| Spell {
                start: window.start,
                end: window.end,
                carrier: key,
                flights,
            })
    }
}
