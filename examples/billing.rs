//! Bills the calls in the folder `calls` by the tariffs in `tariffs`. `docs/cookbook.md` explains it.

use std::time::Duration;

use postroom::{Calendar, Checkpoints, EventTime, Job, Timestamp, Updates, aggregates::sum};
use postroom_io::{FileSink, JsonLinesSource};

#[derive(serde::Serialize, serde::Deserialize)]
struct Call {
    id: u64,
    customer: String,
    minutes: u32,
    at: Timestamp,
}

/// A customer, the price of a minute in cents, and the time from which that holds.
type Tariff = (String, u32, Timestamp);
/// A day, a customer, and their total: in cents, and in minutes that had no tariff.
type Bill = (String, String, (i128, i128));

fn main() -> Result<(), postroom::BoxError> {
    let mut job = Job::parallel("billing", 4, |worker| {
        let (days, hour) = (Calendar::days("Europe/Berlin")?, Duration::from_secs(3600));
        let time = EventTime::of(|it: &Tariff| it.2).disorder(hour).idle_after(hour / 3600);
        let tariffs = worker.read(JsonLinesSource::folder("tariffs")?.follow(), time);
        let time = EventTime::of(|it: &Call| it.at).disorder(hour);
        let bills = FileSink::json_lines("bills").partition_by("day", |it: &Bill| it.0.clone());
        Ok(worker
            .read(JsonLinesSource::folder("calls")?.follow(), time)
            .key_by(|call| call.id)
            .deduplicate("once", hour)
            .connect(tariffs.named("tariffs"))
            .key_by_sides(|call| call.customer.clone(), |tariff| tariff.0.clone())
            .table_join("priced", Updates::upserts(), |call, tariff| match tariff {
                Some(it) => (call.customer, u64::from(call.minutes) * u64::from(it.1), 0),
                None => (call.customer, 0, call.minutes),
            })
            .key_by_ref(|(customer, ..)| customer)
            .window(days.clone())
            .aggregate("totals", (sum(|&(_, cents, _)| cents), sum(|&(_, _, minutes)| minutes)))
            .map(move |it| (days.date_of(it.window).to_string(), it.key, it.value))
            .sink("bills", bills.roll_on_checkpoint()))
    });
    job.checkpoints(Checkpoints::in_dir("checkpoints"));
    Ok(job.run().map(drop)?)
}
