//! Counts flights and their delays by airport and hour, from departures that come out of order.
//! With `--query sessions`, it finds each carrier's busy spells instead.
//!
//! ```text
//! cargo run --release --example flights
//! cargo run --release --example flights -- --out out --checkpoints checkpoints --rate 500
//! ```
//!
//! Kill the second at any moment and start it again: `out` ends up with each row exactly once.

use std::process::ExitCode;
use std::time::Duration;

use postroom::{Aggregate, BoxError, EventTime, Session, Stream, Timestamp, Tumbling, Windowed};
use postroom_examples::{Program, Query};
use postroom_io::{FileSink, timestamp};
use serde::{Deserialize, Serialize};

const HOUR: Duration = Duration::from_secs(3600);
const HEADER: &str = "window_start,origin,flights,total_delay_min";

#[derive(Deserialize)]
struct Departure {
    #[serde(with = "timestamp")]
    scheduled: Timestamp,
    origin: String,
    delay_min: i32,
}

#[derive(Serialize)]
struct Hour {
    #[serde(with = "timestamp")]
    window_start: Timestamp,
    origin: String,
    flights: u64,
    total_delay_min: i64,
}

fn main() -> ExitCode {
    Program::main(
        "flights",
        "Counts flights and their total delay by airport and hour",
        |program| match program.query() {
            Query::Hourly => hourly(program),
            Query::Sessions => sessions(program),
        },
    )
}

fn hourly(mut program: Program) -> Result<(), BoxError> {
    // A window waits an hour for delayed flights. Any that come after that are late.
    let time = EventTime::of(|d: &Departure| d.scheduled).disorder(HOUR);

    let hours = Stream::from_source(program.input::<Departure>()?, time)
        .key_by_ref(|d| d.origin.trim())
        .window(Tumbling::of(HOUR))
        .aggregate("delays", SumDelays)
        .map(|Windowed { key, window, value, .. }| Hour {
            window_start: window.start,
            origin: key,
            flights: value.flights,
            total_delay_min: value.delay_min,
        })
        .process("count", program.counter());

    match program.out() {
        Some(dir) => program.run(hours.sink("files", FileSink::csv(dir).roll_on_checkpoint())),
        None => program.run(hours.sink("print", program.printer(HEADER))),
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

#[derive(Deserialize)]
struct Flight {
    #[serde(with = "timestamp")]
    scheduled: Timestamp,
    carrier: String,
}

#[derive(Serialize)]
struct Spell {
    #[serde(with = "timestamp")]
    start: Timestamp,
    #[serde(with = "timestamp")]
    end: Timestamp,
    carrier: String,
    flights: u64,
}

fn sessions(mut program: Program) -> Result<(), BoxError> {
    let time = EventTime::of(|flight: &Flight| flight.scheduled).disorder(HOUR);

    let spells = Stream::from_source(program.input::<Flight>()?, time)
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
        .process("count", program.counter());

    match program.out() {
        Some(dir) => program.run(spells.sink("files", FileSink::csv(dir).roll_on_checkpoint())),
        None => program.run(spells.sink("print", program.printer("start,end,carrier,flights"))),
    }
}
