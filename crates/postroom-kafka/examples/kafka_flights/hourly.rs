//! The job, which is the same alone and in a group.

use std::convert::Infallible;
use std::time::Duration;

use postroom::aggregates::{count, sum};
use postroom::{Chain, EventTime, Pipeline, Stream, Timestamp, Tumbling, Windowed};
use postroom_io::timestamp;
use postroom_kafka::{Kafka, Outgoing};
use serde::{Deserialize, Serialize};

use crate::pace::Pace;

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
pub(crate) struct Flight {
    #[serde(with = "timestamp")]
    scheduled: Timestamp,
    pub(crate) dest: String,
    delay_min: i32,
}

#[derive(Serialize)]
struct Row<'a>(#[serde(with = "timestamp")] Timestamp, &'a str, u64, i128);

pub(crate) struct Hourly {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) until_end: bool,
    pub(crate) pace: Pace,
}

impl Hourly {
    pub(crate) fn chain(
        &self,
        kafka: &Kafka,
    ) -> Pipeline<impl Chain<Infallible, In = Infallible> + use<>> {
        let flights = kafka.source([&self.from]).json_values::<Flight>();
        let flights = if self.until_end { flights.until_end() } else { flights };
        let hours = kafka.sink(&self.to, |hour: Windowed<String, (u64, i128)>| {
            let (dest, (flights, delay)) = (hour.key, hour.value);
            let mut line = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
            line.serialize(Row(hour.window.start, &dest, flights, delay))?;
            Ok(Outgoing::new(line.into_inner()?.trim_ascii_end()).key(dest))
        });
        // The flights are in order of departure, and none left a day late.
        let time = EventTime::of(|flight: &Flight| flight.scheduled).disorder(24 * HOUR);
        Stream::from_source(flights, time)
            .process("pace", self.pace.operator())
            .key_by_ref(|flight| flight.dest.as_str())
            .window(Tumbling::of(HOUR))
            .aggregate("totals", (count(), sum(|flight: &Flight| flight.delay_min)))
            .sink("hours", hours)
    }
}
