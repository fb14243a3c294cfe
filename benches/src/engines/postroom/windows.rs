//! What firing a window costs: for each result, and in pauses.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use postroom::{
    BoxError, Context, EventTime, Firing, IterSource, Operator, Schedule, Sliding, Stream,
    Timestamp, Tumbling,
};

use crate::events::{Row, by_the_minute, crowd_then_few};
use crate::operators::{Digest, TICK, clock, sum_by_key};
use crate::run::Run;

const MINUTE: Duration = Duration::from_secs(60);

fn time_of(row: &Row) -> Timestamp {
    Timestamp::from_millis(row.time)
}

pub(super) fn sliding(n: u64, minutes: u32) -> Result<Run> {
    let mut run = Run::ticking(n, || {
        let (digest, result) = Digest::new();
        let events = Stream::from_source(IterSource::new(by_the_minute(n)), EventTime::of(time_of));
        let sums = sum_by_key(events, Sliding::of(minutes * MINUTE).every(MINUTE).into());
        sums.sink("checksum", digest).clock(clock()).build()?.run()?;
        Ok(result.try_recv()?)
    })?;
    let each = run.ns_per_event * n as f64 / run.checksum.outputs as f64;
    run.extras.insert("ns_per_result".to_owned(), each);
    Ok(run)
}

/// The longest time between two marks. Marks before the start do not count.
#[derive(Default)]
struct Gaps {
    last: Cell<Option<Instant>>,
    longest: Cell<Duration>,
}

impl Gaps {
    fn start(&self) {
        self.last.set(Some(Instant::now()));
    }

    fn mark(&self) {
        if let Some(last) = self.last.get() {
            let now = Instant::now();
            self.last.set(Some(now));
            self.longest.set(self.longest.get().max(now - last));
        }
    }
}

/// Passes records on, and marks each firing of a 1 kHz timer.
struct Ticker(Rc<Gaps>);

impl Operator for Ticker {
    type In = Row;
    type Out = Row;

    fn open(&mut self, cx: &mut Context<'_, Row>) -> Result<(), BoxError> {
        cx.set_timer(Schedule::fixed_rate(TICK, TICK), 0)?;
        Ok(())
    }

    #[inline]
    fn on_record(&mut self, row: Row, cx: &mut Context<'_, Row>) -> Result<(), BoxError> {
        cx.emit(row);
        Ok(())
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut Context<'_, Row>) -> Result<(), BoxError> {
        self.0.mark();
        Ok(())
    }
}

/// The gaps count from the last event of the large window. A timer's wait is its gap less its period.
pub(super) fn closing(keys: u64) -> Result<Run> {
    let (records, ticks) = (Rc::<Gaps>::default(), Rc::<Gaps>::default());
    let gaps = [Rc::clone(&records), Rc::clone(&ticks)];
    let events = crowd_then_few(keys).inspect(move |row| match row.time {
        0 if row.key == keys - 1 => gaps.iter().for_each(|it| it.start()),
        _ => gaps[0].mark(),
    });
    let mut run = Run::timed(2 * keys, || {
        let (digest, result) = Digest::without_timer();
        let events = Stream::from_source(IterSource::new(events), EventTime::of(time_of));
        let sums = sum_by_key(events, Tumbling::of(MINUTE).into());
        sums.process("ticker", Ticker(Rc::clone(&ticks)))
            .sink("checksum", digest)
            .build()?
            .run()?;
        Ok(result.try_recv()?.0)
    })?;
    let figures = [
        ("longest_input_gap_us", records.longest.get()),
        ("longest_timer_wait_us", ticks.longest.get().saturating_sub(TICK)),
    ];
    run.extras.extend(figures.map(|(name, it)| (name.to_owned(), it.as_secs_f64() * 1e6)));
    Ok(run)
}
