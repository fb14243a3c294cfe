//! A bounded crossbeam channel, and a thread that blocks in `recv`.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::Engine;
use crate::checksum::Checksum;
use crate::events::Row;
use crate::handoff::{self, CAPACITY, Handoff, Probe};

pub(super) const ENGINE: Engine =
    Engine { name: "crossbeam", by_default: true, runner: handoff::runner::<Channel> };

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
