//! A bounded crossbeam channel, and a thread that blocks in `recv`.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::events::Row;
use crate::fan_in::{self, FanIn};
use crate::handoff::{self, CAPACITY, Handoff, Probe};
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "crossbeam", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    match workload {
        Workload::FanIn => Some(Runner::InProcess(fan_in::run::<Channel>)),
        _ => handoff::runner::<Channel>(workload),
    }
}

struct Channel(crossbeam_channel::Sender<Row>, mpsc::Receiver<Checksum>);

impl Handoff for Channel {
    fn start(probe: impl Probe) -> Result<Self> {
        let (mut handle, result) = handoff::handler(probe);
        let (sender, receiver) = crossbeam_channel::bounded(CAPACITY);
        thread::spawn(move || receiver.iter().for_each(|event| handle(&event)));
        Ok(Self(sender, result))
    }

    #[inline(always)]
    fn send(&mut self, event: Row) -> Result<()> {
        Ok(self.0.send(event)?)
    }

    fn finish(self) -> Result<Checksum> {
        drop(self.0);
        Ok(self.1.recv()?)
    }
}

impl FanIn for Channel {
    fn sender(&self) -> impl Fn(Row) -> Result<()> + Send {
        let events = self.0.clone();
        move |event| Ok(events.send(event)?)
    }
}
