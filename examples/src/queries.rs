//! What `flights` and `flights_cluster` compute.

use std::time::Duration;

use postroom::aggregates::{Combinable, count, sum};
use postroom::{
    Chain, EventTime, Mode, Session, State, Stream, TimeOf, Timestamp, Tumbling, Windowed,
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
    fn windows<C: Chain<Self::Row>, M: Mode<Self::Row>>(
        rows: Stream<Self::Row, C, M>,
    ) -> Stream<Self::Out, impl Chain<Self::Out, In = C::In>, M>;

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
    total_delay_min: i128,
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

    fn windows<C: Chain<Departure>, M: Mode<Departure>>(
        departures: Stream<Departure, C, M>,
    ) -> Stream<Hour, impl Chain<Hour, In = C::In>, M> {
        let totals = (count(), sum(|departure: &Departure| departure.delay_min));
        let widen = |old: Totals| (old.flights, old.delay_min.into());
        departures
            .key_by_ref(Self::key)
            .window(Tumbling::of(HOUR))
            .aggregate(
                "delays",
                totals.with_schema(move || {
                    State::schema().version(2).migrate(State::schema(), widen)
                }),
            )
            .map(|Windowed { key, window, value: (flights, total_delay_min), .. }| Hour {
                window_start: window.start,
                origin: key,
                flights,
                total_delay_min,
            })
    }
}

/// What version 1 of the state kept for one airport and hour.
#[derive(Clone, Serialize, Deserialize)]
struct Totals {
    flights: u64,
    delay_min: i64,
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

    fn windows<C: Chain<Flight>, M: Mode<Flight>>(
        flights: Stream<Flight, C, M>,
    ) -> Stream<Spell, impl Chain<Spell, In = C::In>, M> {
        // Version 1 of the state had the carrier too.
        let schema =
            || u64::schema().version(2).migrate(<(String, u64)>::schema(), |(_, flights)| flights);
        flights
            .key_by_ref(Self::key)
            .window(Session::with_gap(HOUR / 2))
            .aggregate("spells", count().with_schema(schema))
            .map(|Windowed { key, window, value: flights, .. }| Spell {
                start: window.start,
                end: window.end,
                carrier: key,
                flights,
            })
    }
}

#[cfg(test)]
mod tests {
    use postroom::aggregates::fold;
    use postroom::testing::Harness;

    use super::*;

    const SCHEDULED: Timestamp = Timestamp::from_millis(0);

    #[test]
    fn hours_go_on_from_version_1_of_their_state() {
        let departure = Departure { scheduled: SCHEDULED, origin: "EWR".into(), delay_min: -3 };
        let mut old = Harness::<Departure, _>::new(|rows| {
            let add = |totals: &mut Totals, _: &_| *totals = Totals { flights: 4, delay_min: 10 };
            let totals = fold(Totals { flights: 0, delay_min: 0 }, add, |_, _| ());
            rows.key_by_ref(Hourly::key).window(Tumbling::of(HOUR)).aggregate("delays", totals)
        })
        .unwrap();
        let saved = old.record_at(departure.clone(), SCHEDULED).unwrap().snapshot().unwrap();
        let mut new = Harness::new(Hourly::windows).unwrap();
        new.restore(saved.into_bytes()).unwrap().record_at(departure, SCHEDULED).unwrap();
        let hours = new.finish().unwrap().take_records();
        assert_eq!(
            Vec::from_iter(hours.iter().map(|it| (it.flights, it.total_delay_min))),
            [(5, 7)]
        );
    }

    #[test]
    fn spells_go_on_from_version_1_of_their_state() {
        let mut old = Harness::<(String, u64), _>::new(|rows| {
            let spells = rows.key_by_ref(|it| it.0.as_str()).window(Session::with_gap(HOUR / 2));
            spells.reduce("spells", |a, _| a)
        })
        .unwrap();
        let saved = old.record_at(("UA".into(), 4), SCHEDULED).unwrap().snapshot().unwrap();
        let mut new = Harness::new(Sessions::windows).unwrap();
        let flight = Flight { scheduled: SCHEDULED, carrier: "UA".into() };
        new.restore(saved.into_bytes()).unwrap().record_at(flight, SCHEDULED).unwrap();
        assert_eq!(
            Vec::from_iter(new.finish().unwrap().take_records().iter().map(|it| it.flights)),
            [5]
        );
    }
}
