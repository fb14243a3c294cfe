//! Counts flights and their delays by airport and hour, from departures that come out of order.
//!
//! ```text
//! cargo run --release --example flights [FILE]
//! ```

use std::cell::Cell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use clap::Parser;
use postroom::{Aggregate, BoxError, EventTime, Stream, TaskError, Timestamp, Tumbling, Windowed};
use postroom_io::CsvSource;
use serde::{Deserialize, Serialize};

const HOUR: Duration = Duration::from_secs(3600);
const WEEK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/departures-week1.csv");

/// Prints flights and their total delay by airport and hour, as CSV.
#[derive(Parser)]
struct Args {
    /// Departures as CSV, plain or gzip, with the columns scheduled, origin and delay_min
    #[arg(default_value = WEEK)]
    file: PathBuf,
}

#[derive(Deserialize)]
struct Departure {
    scheduled: jiff::Timestamp,
    origin: String,
    delay_min: i32,
}

fn run(args: Args) -> Result<(), BoxError> {
    let started = Instant::now();
    let departures = CsvSource::<Departure>::open(args.file)?;
    // A window waits an hour for delayed flights. Any that come after that are late.
    let time = EventTime::of(|d: &Departure| Timestamp::from_millis(d.scheduled.as_millisecond()))
        .disorder(HOUR);

    let mut out = csv::Writer::from_writer(io::stdout());
    out.write_record(["window_start", "origin", "flights", "total_delay_min"])?;
    out.flush()?;

    let windows = Rc::new(Cell::new(0));
    let printed = Rc::clone(&windows);

    let report = Stream::from_source(departures, time)
        .key_by_ref(|d| d.origin.trim())
        .window(Tumbling::of(HOUR))
        .aggregate("delays", SumDelays)
        .for_each("print", move |Windowed { key, window, value, .. }| {
            let start = jiff::Timestamp::from_millisecond(window.start.as_millis())?;
            out.serialize((start, key, value.flights, value.delay_min))?;
            printed.update(|count| count + 1);
            Ok(out.flush()?)
        })
        .name("flights")
        .build()?
        .run()?;

    let (records, windows, late) = (report.records(), windows.get(), report.late_records());
    let speed = records as f64 / started.elapsed().as_secs_f64();
    writeln!(
        io::stderr(),
        "{records} records, {windows} windows, {late} late, {speed:.0} records/s"
    )?;
    Ok(())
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

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    let cause = error.downcast_ref().map_or(&*error, TaskError::cause);
    // A reader such as `head` closes the pipe once it has seen enough.
    if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {cause}");
    ExitCode::FAILURE
}
