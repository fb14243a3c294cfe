//! A spawned task with one input, for the handoffs.

use std::sync::mpsc;

use anyhow::Result;
use postroom::{EventTime, Handle, InputSender, Stream};

use crate::checksum::Checksum;
use crate::events::Row;
use crate::fan_in::FanIn;
use crate::handoff::{CAPACITY, Handoff, Probe};
use crate::operators::{Digest, Job, RunningSum};

pub(super) struct Spawned {
    events: InputSender<Row>,
    task: Handle,
    result: mpsc::Receiver<(Checksum, u64)>,
}

impl Handoff for Spawned {
    fn start(probe: impl Probe) -> Result<Self> {
        let ((events, input), (digest, result)) =
            (postroom::input(CAPACITY), Digest::without_timer());
        let task = postroom::spawn("handoff", || {
            let events = Stream::from_inputs([input], EventTime::given()).inspect(probe);
            RunningSum::apply(events).sink("checksum", digest).build()
        })?;
        Ok(Self { events, task, result })
    }

    #[inline(always)]
    fn send(&mut self, event: Row) -> Result<()> {
        Ok(self.events.send(event)?)
    }

    fn finish(self) -> Result<Checksum> {
        self.events.end();
        self.task.join()?;
        Ok(self.result.try_recv()?.0)
    }
}

impl FanIn for Spawned {
    fn sender(&self) -> impl Fn(Row) -> Result<()> + Send {
        let events = self.events.clone();
        move |event| Ok(events.send(event)?)
    }
}
