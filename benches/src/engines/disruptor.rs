//! A single-producer disruptor, whose two threads both spin.

use std::sync::mpsc;

use anyhow::Result;
use disruptor::{
    BusySpinWithSpinLoopHint, Producer, SingleConsumerBarrier, SingleProducer,
    build_single_producer,
};

use super::Engine;
use crate::checksum::Checksum;
use crate::events::Row;
use crate::handoff::{self, CAPACITY, Handoff, Probe};

pub(super) const ENGINE: Engine =
    Engine { name: "disruptor", by_default: true, runner: handoff::runner::<Ring> };

struct Ring(SingleProducer<Row, SingleConsumerBarrier>, mpsc::Receiver<Checksum>);

impl Handoff for Ring {
    fn start(probe: impl Probe) -> Result<Self> {
        let (mut handle, result) = handoff::handler(probe);
        let blank = || Row { key: 0, time: 0, value: 0 };
        let ring = build_single_producer(CAPACITY, blank, BusySpinWithSpinLoopHint);
        Ok(Self(ring.handle_events_with(move |event, _, _| handle(event)).build(), result))
    }

    #[inline(always)]
    fn send(&mut self, event: Row) -> Result<()> {
        self.0.publish(|slot| *slot = event);
        Ok(())
    }

    fn finish(self) -> Result<Checksum> {
        drop(self.0);
        Ok(self.1.recv()?)
    }
}
