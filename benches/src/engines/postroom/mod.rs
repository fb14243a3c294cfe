//! postroom through its public API: one task on this thread, or for `mailbox` a plain actor.

mod checkpoint;

use std::convert::Infallible;

use anyhow::Result;
use postroom::{BoxError, EventTime, Stream};
use postroom_mailbox::{Actor, ActorContext, ActorOptions, spawn_actor};

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::events::Row;
use crate::operators::{Digest, Events, Inactivity, Job, RunningSum, WindowSum};
use crate::run::Run;
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};

pub(super) const ENGINE: Engine = Engine { name: "postroom", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => task::<RunningSum, KEYED_SUM_KEYS>,
        Workload::Window => task::<WindowSum, WINDOW_KEYS>,
        Workload::Timers => task::<Inactivity, TIMERS_KEYS>,
        Workload::Mailbox => actor,
        Workload::Checkpoint => checkpoint::run,
    }))
}

fn task<J: Job, const KEYS: u64>(n: u64) -> Result<Run> {
    Run::timed(n, || {
        let (digest, checksum) = Digest::new();
        let events = Stream::from_source(Events::<KEYS>::new(n), EventTime::given());
        J::apply(events).sink("checksum", digest).build()?.run()?;
        Ok(checksum.try_recv()?)
    })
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
