//! The command line.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{PathBufValueParser, TypedValueParser};
use postroom::Checkpoints;

use crate::place::Place;
use crate::reading::Reading;

const WEEK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/departures-week1.csv");

/// What `flights` computes.
#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum QueryName {
    /// Flights and their total delay, by airport and hour.
    Hourly,
    /// Each carrier's runs of flights that are at most 30 minutes apart. Needs the columns
    /// scheduled and carrier.
    Sessions,
}

/// The options of a program that runs a query over departures.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Departures as CSV, plain or gzip, with the columns scheduled, origin and delay_min. Several
    /// files are merged by time, and - is standard input
    #[arg(default_value = WEEK, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,

    /// What to compute
    #[arg(long, default_value = "hourly")]
    pub(crate) query: QueryName,

    /// Write the results to CSV files in this folder instead of printing them
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,

    /// Keep checkpoints in this folder or at s3://bucket/path, and continue from the latest one
    #[arg(long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(Place::new))]
    pub(crate) checkpoints: Option<Place>,

    /// The time between checkpoints, such as 50ms or 2m
    #[arg(long, value_name = "TIME", default_value = "1s")]
    #[arg(requires = "checkpoints", value_parser = interval)]
    checkpoint_every: Duration,

    /// Read no faster than this
    #[arg(long, value_name = "ROWS_PER_SECOND", value_parser = rate)]
    pub(crate) rate: Option<NonZeroU32>,

    #[command(flatten)]
    pub(crate) reading: Reading,
}

impl Args {
    pub(crate) fn checkpoints(&self) -> Option<Checkpoints> {
        Some(self.checkpoints.as_ref()?.checkpoints().every(self.checkpoint_every))
    }
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().filter(jiff::SignedDuration::is_positive);
    time.map(|time| time.unsigned_abs()).ok_or("give a time above zero, such as 50ms or 2m")
}

fn rate(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().map_err(|_| "give a whole number above zero, such as 1000")
}
