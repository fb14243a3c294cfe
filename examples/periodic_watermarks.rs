//! Processing-time timers: one that makes watermarks, the two ways to repeat, and quiescing.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::thread::sleep;
use std::time::{Duration, Instant};

use postroom::{
    BoxError, Context, EventTime, Firing, Next, Operator, Schedule, Source, SourceContext, Stream,
    TaskContext, Timestamp,
};
use postroom_mailbox::{Actor, ActorContext, ActorOptions, Address, spawn_actor};

const PERIOD: Duration = Duration::from_millis(100);

fn main() -> Result<(), BoxError> {
    watermarks()?;
    rate_and_delay()?;
    quiesce()
}

/// Gives a reading every 10 ms, and a watermark every [`PERIOD`]. It does by hand what
/// [`EventTime::periodic`] does for any source.
#[derive(Default)]
struct Sensor {
    latest: i64,
    ready: VecDeque<Next<()>>,
}

const READING: u64 = 0;
const WATERMARK: u64 = 1;

impl Source for Sensor {
    type Out = ();

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        cx.set_timer(Schedule::fixed_rate(Duration::ZERO, Duration::from_millis(10)), READING)?;
        cx.set_timer(Schedule::after(PERIOD), WATERMARK)?;
        Ok(())
    }

    // This runs on the task thread between two polls, so `latest` needs no lock.
    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        if *timer.payload() == WATERMARK {
            self.ready.push_back(Next::Watermark(Timestamp::from_millis(self.latest)));
            cx.set_timer(Schedule::after(PERIOD), WATERMARK)?;
        } else if self.latest < 450 {
            self.latest += 10;
            self.ready.push_back(Next::RecordAt((), Timestamp::from_millis(self.latest)));
        } else {
            self.ready.push_back(Next::End);
        }
        Ok(())
    }

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<()>, BoxError> {
        Ok(self.ready.pop_front().unwrap_or(Next::Pending))
    }
}

/// Prints each watermark, with the number of readings before it.
struct Print(u64);

impl Operator for Print {
    type In = ();
    type Out = Infallible;

    fn on_record(&mut self, (): (), _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.0 += 1;
        Ok(())
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        match cx.watermark() {
            Timestamp::MAX => println!("  after {} readings, the end of input", self.0),
            time => println!("  after {} readings, watermark {} ms", self.0, time.as_millis()),
        }
        Ok(())
    }
}

fn watermarks() -> Result<(), BoxError> {
    println!("A timer emits a watermark, and sets itself again for {PERIOD:?} later:");
    let readings = Stream::from_source(Sensor::default(), EventTime::given());
    readings.sink("print", Print(0)).build()?.run()?;
    Ok(())
}

/// When each callback of a timer began, in milliseconds.
struct Ticks(Vec<u128>);

impl Actor for Ticks {
    type Message = Infallible;

    fn on_message(
        &mut self,
        never: Infallible,
        _: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        match never {}
    }
}

/// Starts a timer whose second callback takes `stall`.
fn start_ticking(schedule: Schedule, stall: Duration) -> Result<Address<Ticks>, BoxError> {
    let ticks = spawn_actor(ActorOptions::named("ticks"), || Ok(Ticks(Vec::new())))?;
    ticks.post(move |_, cx| {
        let start = Instant::now();
        cx.set_timer(schedule, move |ticks, _, _| {
            ticks.0.push(start.elapsed().as_millis());
            if ticks.0.len() == 2 {
                sleep(stall);
            }
            Ok(())
        })?;
        Ok(())
    })?;
    Ok(ticks)
}

fn rate_and_delay() -> Result<(), BoxError> {
    let stall = PERIOD * 5 / 2;
    println!(
        "\nTwo timers repeat every {PERIOD:?}, and each one's second callback takes {stall:?}:"
    );
    let rate = start_ticking(Schedule::fixed_rate(PERIOD, PERIOD), stall)?;
    let delay = start_ticking(Schedule::fixed_delay(PERIOD, PERIOD), stall)?;
    sleep(PERIOD * 8 - PERIOD / 4);
    for (name, ticks) in [("rate", rate), ("delay", delay)] {
        println!("  fixed {name:<5} ran at {:?} ms", ticks.call(|it, _| it.0.clone()).wait()?);
    }
    println!("Fixed rate makes up the ticks it missed. Fixed delay counts from each return.");
    Ok(())
}

fn quiesce() -> Result<(), BoxError> {
    let (period, wait) = (PERIOD / 5, PERIOD * 5 / 2);
    println!("\nA timer repeats every {period:?}, and its service is quiesced after {wait:?}:");
    let ticks = start_ticking(Schedule::fixed_rate(period, period), Duration::ZERO)?;
    sleep(wait);
    let (before, quiet) = ticks.call(|it, cx| (it.0.len(), cx.quiesce_timers())).wait()?;
    quiet.wait()?;
    sleep(wait);
    let after = ticks.call(|it, _| it.0.len()).wait()? - before;
    println!("  it ran {before} times before, and {after} in the next {wait:?}");
    println!("Only a timer that was already due still runs. A task quiesces when its input ends,");
    println!("so that a timer which sets itself again cannot keep it from finishing.");
    Ok(())
}
