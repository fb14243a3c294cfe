//! Counts flights and their delays by destination and hour, from one topic to another, exactly once.
//! `docs/kafka.md` walks through it.
//!
//! ```text
//! brokers=$(scripts/kafka start | tail -n 1)
//! kafka_flights() { cargo run --release --example kafka_flights -- "$@" --brokers "$brokers"; }
//! kafka_flights load examples/data/departures-2013.csv.gz --topic flights
//! kafka_flights run --from flights --to hours --checkpoints checkpoints --until-end
//! scripts/kafka consume --topic hours --from-beginning --isolation-level read_committed
//! ```

mod hourly;
mod pace;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser};
use postroom::{BoxError, Checkpoints, EventTime, Report, Stream};
use postroom_io::CsvSource;
use postroom_kafka::{Group, Kafka, Outgoing};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::hourly::{Flight, Hourly};
use crate::pace::Pace;

const PARTITIONS: u16 = 6;

/// Counts flights and their total delay by destination and hour, from one Kafka topic to another
#[derive(Parser)]
#[command(name = "kafka_flights")]
enum Command {
    /// Puts flights into a topic, as JSON with the destination as the key
    Load {
        /// CSV with the columns scheduled, dest and delay_min
        file: PathBuf,
        /// The topic, which is created with 6 partitions if it is missing
        #[arg(long)]
        topic: String,
        #[command(flatten)]
        connection: Connection,
    },
    /// Writes window_start,dest,flights,total_delay_min for each hour
    Run(Run),
}

#[derive(Args)]
struct Connection {
    /// Where Kafka is
    #[arg(long, value_name = "HOST:PORT")]
    brokers: String,
    /// A setting for librdkafka. May be given more than once
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
struct Run {
    /// The topic of flights
    #[arg(long, value_name = "TOPIC")]
    from: String,
    /// The topic for results, which is created if it is missing
    #[arg(long, value_name = "TOPIC")]
    to: String,
    /// The folder for checkpoints, which all copies in a group share
    #[arg(long, value_name = "DIR")]
    checkpoints: PathBuf,
    /// Share the partitions with other copies that have this application id
    #[arg(long, value_name = "ID")]
    group: Option<String>,
    /// The application id of a run that is in no group [default: kafka_flights-TO]
    #[arg(long, value_name = "ID", conflicts_with = "group")]
    application: Option<String>,
    /// Read at most this many flights a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Stop at the flights that are there now, and close every window
    #[arg(long)]
    until_end: bool,
    /// Take a checkpoint this often, and so write results [default: each second in which there is news]
    #[arg(long, value_name = "MILLISECONDS")]
    interval: Option<u64>,
    #[command(flatten)]
    connection: Connection,
}

impl Connection {
    fn kafka(&self, application: &str) -> Result<Kafka, BoxError> {
        self.set.iter().try_fold(Kafka::new(&self.brokers, application)?, |kafka, setting| {
            let (name, value) = setting.split_once('=').ok_or("give --set as NAME=VALUE")?;
            Ok(kafka.set(name, value)?)
        })
    }
}

fn main() -> ExitCode {
    let level = std::env::var("RUST_LOG")
        .ok()
        .and_then(|it| it.parse().ok())
        .unwrap_or(tracing::Level::WARN);
    tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).init();
    let done = match Command::parse() {
        Command::Load { file, topic, connection } => load(file, &topic, &connection),
        Command::Run(options) => run(options),
    };
    done.map_or_else(
        |error| {
            eprintln!("kafka_flights: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn load(file: PathBuf, topic: &str, connection: &Connection) -> Result<(), BoxError> {
    let (flights, kafka) = (CsvSource::open(file)?, connection.kafka("kafka_flights")?);
    kafka.create_topic(topic, PARTITIONS)?;
    let sink = kafka.sink(topic, |mut flight: Flight| {
        flight.dest = flight.dest.trim().to_owned();
        Ok(Outgoing::json(&flight)?.key(flight.dest))
    });
    let report = Stream::from_source(flights, EventTime::given())
        .sink("flights", sink.at_least_once())
        .build()?
        .run()?;
    eprintln!("{} flights are in `{topic}`", report.records());
    Ok(())
}

fn run(
    Run { from, to, checkpoints, group, application, rate, until_end, interval, connection }: Run,
) -> Result<(), BoxError> {
    let application = group.clone().or(application).unwrap_or(format!("kafka_flights-{to}"));
    let kafka = connection.kafka(&application)?;
    kafka.create_topic(&to, PARTITIONS)?;
    let job = Hourly { from: from.clone(), to, until_end, pace: Pace::new(rate) };
    let timed = move |checkpoints| {
        interval.map(Duration::from_millis).into_iter().fold(checkpoints, Checkpoints::every)
    };

    let reports = if group.is_some() {
        let group = Group::in_dir(&kafka, &from, checkpoints).checkpoints(timed);
        let group = group.start(move |kafka| Ok(job.chain(kafka)))?;
        let handle = group.clone();
        on_signal(move || handle.leave())?;
        group.join()?.into_values().collect()
    } else {
        let task =
            job.chain(&kafka).checkpoints(timed(Checkpoints::in_dir(checkpoints))).build()?;
        let handle = task.handle();
        on_signal(move || handle.suspend())?;
        vec![task.run()?]
    };
    let sum = |count: fn(&Report) -> u64| reports.iter().map(count).sum::<u64>();
    eprintln!("{} flights, {} late", sum(Report::records), sum(Report::late_records));
    Ok(())
}

/// The first Ctrl-C or SIGTERM asks for a stop. One that comes over a second later exits at once.
fn on_signal(stop: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals.forever().next();
        stop();
        std::thread::sleep(Duration::from_secs(1));
        signals.pending().count();
        signals.forever().next();
        std::process::exit(130);
    });
    Ok(())
}
