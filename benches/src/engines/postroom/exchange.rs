//! The `exchange` workload: two tasks make events, and two sum them.

use std::sync::mpsc;

use anyhow::Result;
use postroom::{EventTime, Route, Stream};

use crate::events::{Row, counted, share_of};
use crate::operators::{Digest, Events, Job, RunningSum};
use crate::run::Run;
use crate::workload::KEYED_SUM_KEYS;

/// Half of what one of timely's workers may have on its way to the other.
const CAPACITY: usize = 16_384;

pub(super) fn run(n: u64) -> Result<Run> {
    let (mut job, (results, digests)) = (postroom::Job::new("exchange"), mpsc::channel());
    let rows = job.exchange("read", "sum", Route::by_key(|row: &Row| row.key).capacity(CAPACITY));
    job.tasks("read", 2, move |task| {
        let events = Events::<KEYED_SUM_KEYS>::within(share_of(n, task.share().index(), 2));
        Ok(Stream::from_source(events, EventTime::given()).map(counted).send_to(task.output(rows)))
    });
    job.tasks("sum", 2, move |task| {
        let (digest, result) = Digest::without_timer();
        results.send(result).expect("the run outlives its job");
        Ok(RunningSum::apply(task.input(rows)).sink("checksum", digest))
    });
    Run::timed(n, || {
        job.run()?;
        digests.try_iter().map(|result| Ok(result.try_recv()?.0)).sum()
    })
}
