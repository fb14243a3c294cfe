//! postroom through its public API: one task, for `exchange` a job, and for `mailbox` a plain actor.

mod actors;
mod checkpoint;
mod exchange;
mod input;
mod saving;
mod state;
mod stopwatch;
mod windows;

use std::convert::Infallible;
use std::sync::mpsc;

use anyhow::Result;
use postroom::{BoxError, EventTime, IterSource, Next, Source, SourceContext, Stream};
use postroom_mailbox::{Actor, ActorContext, ActorOptions, spawn_actor};

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::events::Row;
use crate::lateness::{self, Finished, Load, Probe, Samples};
use crate::operators::{
    Boxing, Digest, Events, Inactivity, Job, RunningSum, SlidingSum, SumByName, WindowSum, clock,
};
use crate::run::Run;
use crate::shapes::{EvenWithOdd, FiveOperators, SessionSum, SkewedSum};
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};
use crate::{child, fan_in, handoff, memory, nexmark, scale};

pub(super) const ENGINE: Engine = Engine { name: "postroom", by_default: true, runner };
pub(super) const BOXED: Engine = Engine { name: "boxed", by_default: true, runner: boxed };

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => task::<RunningSum, KEYED_SUM_KEYS>,
        Workload::StringKeys => task::<SumByName, KEYED_SUM_KEYS>,
        Workload::Window => task::<WindowSum, WINDOW_KEYS>,
        Workload::SlidingPanes => task::<SlidingSum, WINDOW_KEYS>,
        Workload::Timers => task::<Inactivity, TIMERS_KEYS>,
        Workload::Chain => task::<FiveOperators, KEYED_SUM_KEYS>,
        Workload::SkewedKeys => task::<SkewedSum, KEYED_SUM_KEYS>,
        Workload::Sessions => task::<SessionSum, WINDOW_KEYS>,
        Workload::IntervalJoin => task::<EvenWithOdd, KEYED_SUM_KEYS>,
        Workload::SlidingTen => |n| windows::sliding(n, 10),
        Workload::SlidingDay => |n| windows::sliding(n, 24 * 60),
        Workload::ClosingWindow => return Some(Runner::Child(windows::closing)),
        Workload::FanIn => fan_in::run::<input::Spawned>,
        Workload::Exchange => exchange::run,
        Workload::Mailbox => actor,
        Workload::Tell => actors::tell,
        Workload::Ask => actors::ask,
        Workload::Ring => actors::ring,
        Workload::Spawn => actors::spawn,
        Workload::NexmarkQ3 => |n| nexmark::run(n, nexmark::Q3),
        Workload::NexmarkQ4 => |n| nexmark::run(n, nexmark::Q4),
        Workload::NexmarkQ5 => |n| nexmark::run(n, nexmark::Q5),
        Workload::NexmarkQ7 => |n| nexmark::run(n, nexmark::Q7),
        Workload::NexmarkQ8 => |n| nexmark::run(n, nexmark::Q8),
        Workload::NexmarkQ11 => |n| nexmark::run(n, nexmark::Q11),
        Workload::Handoff | Workload::HandoffLatency => {
            return handoff::runner::<input::Spawned>(workload);
        }
        Workload::TimerLateness => |n| lateness::run(n, timer_lateness),
        Workload::Checkpoint => return Some(Runner::Child(checkpoint::run)),
        Workload::StructState => return Some(Runner::Child(state::in_memory)),
        Workload::LargeState => return Some(Runner::Child(state::on_disk)),
        Workload::FewChanges => return Some(Runner::Child(saving::few_changes)),
        Workload::Restore => return Some(Runner::Child(saving::restore)),
        Workload::Startup => return Some(Runner::Child(startup)),
        Workload::ManyKeys => return Some(Runner::Child(many::<RunningSum>)),
        Workload::ManyTimers => return Some(Runner::Child(many::<Inactivity>)),
    }))
}

fn boxed(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => task::<Boxing<RunningSum>, KEYED_SUM_KEYS>,
        Workload::Window => task::<Boxing<WindowSum>, WINDOW_KEYS>,
        _ => return None,
    }))
}

fn task<J: Job, const KEYS: u64>(n: u64) -> Result<Run> {
    Run::ticking(n, || {
        let (digest, result) = Digest::new();
        let events = Stream::from_source(Events::<KEYS>::new(n), EventTime::given());
        J::apply(events).sink("checksum", digest).clock(clock()).build()?.run()?;
        Ok(result.try_recv()?)
    })
}

fn startup(n: u64) -> Result<Run> {
    let ((digest, result), (stamp, stamps)) = (Digest::without_timer(), mpsc::channel());
    let mut run = Run::timed(n, || {
        let events = Stream::from_source(Events::<KEYED_SUM_KEYS>::new(n), EventTime::given());
        let sums =
            RunningSum::apply(events).inspect(move |_| _ = stamp.send(child::epoch_micros()));
        sums.sink("checksum", digest).build()?.run()?;
        Ok(result.try_recv()?.0)
    })?;
    run.extras.insert(child::FIRST_RESULT.to_owned(), stamps.try_recv()?);
    run.extras.extend(memory::peak_mib().map(|mib| ("peak_rss_mib".to_owned(), mib)));
    Ok(run)
}

fn many<J: Job>(keys: u64) -> Result<Run> {
    scale::run(keys, |events| {
        let (digest, result) = Digest::without_timer();
        let events = Stream::from_source(IterSource::new(events), EventTime::given());
        J::apply(events).sink("checksum", digest).build()?.run()?;
        Ok(result.try_recv()?.0)
    })
}

/// Gives records without a pause, or none at all, until the last timer has run.
struct Feed(Load, Finished);

impl Source for Feed {
    type Out = ();

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<()>, BoxError> {
        Ok(match (self.1.get(), self.0) {
            (Some(_), _) => Next::End,
            (None, Load::Idle) => Next::Pending,
            (None, Load::Busy) => Next::Record(()),
        })
    }
}

fn timer_lateness(n: u64, load: Load) -> Result<Samples> {
    let (probe, finished) = Probe::new(n, load);
    let feed = Stream::from_source(Feed(load, finished.clone()), EventTime::given());
    feed.sink("probe", probe).build()?.run()?;
    Ok(finished.wait().clone())
}

struct Counter(u64);

impl Actor for Counter {
    type Message = Infallible;

    fn on_message(
        &mut self,
        message: Infallible,
        _: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        match message {}
    }
}

fn actor(n: u64) -> Result<Run> {
    let counter = spawn_actor(ActorOptions::named("counter"), || Ok(Counter(0)))?;
    Run::timed(n, || {
        for _ in 0..n {
            counter.post(|counter, _| {
                counter.0 += 1;
                Ok(())
            })?;
        }
        let value = counter.call(|counter, _| counter.0).wait()?;
        let mut checksum = Checksum::default();
        checksum.add(Row { key: 0, time: 0, value });
        Ok(checksum)
    })
}
