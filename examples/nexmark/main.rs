//! The Nexmark suite's queries q0 to q22, over the auctions of the `nexmark` crate's generator. They are
//! in `queries`, and `README.md` lists them.
//!
//! ```text
//! cargo run --release --example nexmark -- q5
//! cargo run --release --example nexmark -- q10 --threads 4 --out out --checkpoints checkpoints
//! ```

mod queries;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::Duration;

use clap::Parser;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use postroom::{
    BoxError, Checkpoints, EventTime, IterSource, Job, ParallelStream, Pipeline, Timestamp, Worker,
};
use postroom_io::FileSink;
use queries::*;
use serde::Serialize;
use serde_json::Value;

/// 2025-12-31T23:59:30Z, so that even a short run spans two days.
const START: u64 = 1_767_225_570_000;

/// Runs a query of the Nexmark suite, and gives its rows as JSON
#[derive(Parser)]
#[command(name = "nexmark")]
struct Command {
    /// From q0 to q22
    #[arg(default_value = "q5", value_parser = query_number)]
    query: u8,

    /// How many events to generate
    #[arg(long, default_value_t = 100_000)]
    events: usize,

    /// How many of them there are in a second of event time
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(100..))]
    rate: u32,

    /// How many threads run the query
    #[arg(long, default_value_t = 1)]
    threads: usize,

    /// Write the rows to files in this folder instead of printing them
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Keep checkpoints in this folder, and continue from the latest one
    #[arg(long, value_name = "DIR", requires = "out")]
    checkpoints: Option<PathBuf>,

    /// Leave the windows open, for a later run with more --events
    #[arg(long, requires = "checkpoints")]
    more_to_come: bool,

    /// End the process without warning, this many events into the run
    #[arg(long, value_name = "EVENTS")]
    crash_after: Option<usize>,
}

fn query_number(name: &str) -> Result<u8, &'static str> {
    let number = name.strip_prefix('q').and_then(|it| it.parse().ok());
    number.filter(|it| *it <= 22).ok_or("give one from q0 to q22")
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<(), BoxError> {
    let (checkpoints, more_to_come) = (command.checkpoints.clone(), command.more_to_come);
    let mut job = Job::parallel("nexmark", command.threads, move |worker| chain(&command, worker));
    if let Some(folder) = checkpoints {
        job.checkpoints(Checkpoints::in_dir(folder).every(Duration::from_millis(50)));
    }
    if more_to_come {
        job.suspend_at_end();
    }
    eprintln!("{} events", job.run()?.records());
    Ok(())
}

fn events(command: &Command, worker: &Worker) -> ParallelStream<Event> {
    let rate = command.rate as usize;
    let config =
        NexmarkConfig { base_time: START, first_rate: rate, next_rate: rate, ..Default::default() };
    let source = IterSource::new(EventGenerator::new(config).take(command.events));
    let time =
        EventTime::of(|event: &Event| time(event.timestamp())).disorder(Duration::from_secs(4));
    let (mut numbers, crash_after) = (0.., command.crash_after);
    let crash = move |_: &Event| {
        if numbers.next() == crash_after {
            process::exit(3);
        }
    };
    worker.read(source, time).inspect(crash).boxed()
}

/// The side input of q13.
fn labels(worker: &Worker) -> ParallelStream<(usize, String)> {
    let labels = IterSource::new((0..LABELS).map(|key| (key, format!("label {key}"))));
    worker.read(labels, EventTime::of(|_| Timestamp::from_millis(0))).named("labels").boxed()
}

fn json<Row: Serialize + 'static>(rows: ParallelStream<Row>) -> ParallelStream<Value> {
    rows.map(|row| serde_json::json!(row)).boxed()
}

fn chain(command: &Command, worker: &Worker) -> Result<Pipeline, BoxError> {
    let events = events(command, worker);
    let rows = match command.query {
        0 => json(q0(events)),
        1 => json(q1(events)),
        2 => json(q2(events)),
        3 => json(q3(events)),
        4 => json(q4(events)),
        5 => json(q5(events)),
        6 => json(q6(events)),
        7 => json(q7(events)),
        8 => json(q8(events)),
        9 => json(q9(events)),
        10 => {
            return Ok(q10(events, command.out.as_ref().ok_or("q10 writes files; give it --out")?));
        }
        11 => json(q11(events)),
        12 => json(q12(events)),
        13 => json(q13(events, labels(worker))),
        14 => json(q14(events)),
        15 => json(q15(events)?),
        16 => json(q16(events)?),
        17 => json(q17(events)?),
        18 => json(q18(events)),
        19 => json(q19(events)),
        20 => json(q20(events)),
        21 => json(q21(events)),
        _ => json(q22(events)),
    };
    Ok(match &command.out {
        Some(folder) => rows.sink("files", FileSink::json_lines(folder)).boxed(),
        None => rows.for_each("print", |row| Ok(writeln!(io::stdout(), "{row}")?)).boxed(),
    })
}
