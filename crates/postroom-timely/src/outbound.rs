//! The reading chain, and the sending end of the exchange.
//!
//! timely has no backpressure, so a reader stops once [`WINDOW`] bytes of its batches have not been
//! taken. That cannot deadlock a checkpoint: writers stash only the batches of readers that have
//! passed the barrier, and go on taking those of the others.

use std::convert::Infallible;

use postroom::host::{KeyRouter, KeyWatch, fingerprint};
use postroom::{BoxError, Element, Timestamp};
use serde::Serialize;

use crate::batch::{Batch, Item};
use crate::hosted::{Hosted, TURN};
use crate::message::Topology;
use crate::plan::{Plan, Route};
use crate::watchdog::Pulse;

/// A barrier waits behind this much, so more would make checkpoints slower under backpressure.
const WINDOW: usize = 256 << 10;

struct Lane {
    batch: Batch,
    /// The last that was put in it. Of those between two records, only the highest is sent.
    watermark: Timestamp,
}

pub(crate) struct Outbound<T: 'static> {
    pub(crate) chain: Hosted<T, Infallible>,
    route: Route<T>,
    router: KeyRouter,
    watch: Option<KeyWatch>,
    lanes: Vec<Lane>,
    watermark: Timestamp,
    ended: bool,
    /// The fingerprint of the first record of this run, once there is one and until it is taken.
    first_record: Option<Option<u64>>,
    in_flight: usize,
    /// How many barriers it has sent all that came before.
    pub(crate) epoch: u64,
    /// Each with its epoch.
    pub(crate) outbox: Vec<(u64, Batch)>,
}

impl<T: Serialize> Outbound<T> {
    pub(crate) fn new(
        chain: Hosted<T, Infallible>,
        plan: &Plan<T>,
        worker: usize,
        topology: Topology,
    ) -> Self {
        let lane = |to| Lane { batch: Batch::new(worker, to), watermark: Timestamp::MIN };
        Self {
            chain,
            route: plan.route.clone(),
            watch: plan.watch.clone().filter(|_| topology.workers > 1),
            router: KeyRouter::new(topology.key_groups),
            lanes: (0..topology.workers).map(lane).collect(),
            watermark: Timestamp::MIN,
            ended: false,
            first_record: None,
            in_flight: 0,
            epoch: 0,
            outbox: Vec::new(),
        }
    }

    /// `None` too if its sources deal out their input themselves.
    pub(crate) fn take_first_record(&mut self) -> Option<u64> {
        self.first_record.as_mut()?.take().filter(|_| !self.chain.driver.knows_share())
    }

    pub(crate) fn credit(&mut self, cost: usize) {
        self.in_flight -= cost;
    }

    /// Returns whether there is more to do at once.
    pub(crate) fn turn(&mut self, pulse: &Pulse) -> Result<bool, BoxError> {
        self.chain.driver.poll()?;
        let more = self.pump(pulse)?;
        self.flush()?;
        Ok(more | self.chain.take_barrier()? | self.chain.sweep()?)
    }

    fn pump(&mut self, pulse: &Pulse) -> Result<bool, BoxError> {
        let (mut may_read, mut more) = (!self.chain.suspended, false);
        for _ in 0..TURN {
            pulse.step();
            if self.in_flight >= WINDOW {
                return Ok(false);
            }
            let driver = &mut self.chain.driver;
            match driver.next_output()? {
                Some(element) => self.send(element)?,
                None if may_read && driver.is_ready() => (may_read, more) = (false, driver.read()?),
                None if driver.has_finished() && !self.ended => {
                    self.ended = true;
                    self.tell_all(&Item::End)?;
                }
                None => return Ok(more),
            }
        }
        Ok(true)
    }

    fn send(&mut self, element: Element<T>) -> Result<(), BoxError> {
        match element {
            Element::Record(record, time) => {
                self.first_record.get_or_insert_with(|| fingerprint(&record).ok());
                let to = (self.route)(&record, &mut self.router, self.lanes.len())?;
                if let Some(watch) = &self.watch
                    && watch.check(self.router.last_key())?
                {
                    self.tell(0, &Item::Key(self.router.last_key().to_vec()))?;
                }
                self.tell(to, &Item::Record(record, time))?;
            }
            Element::Watermark(time) => {
                // Writers do not pass the final one on, and must know how far it had come before.
                if time == Timestamp::MAX {
                    self.flush()?;
                }
                self.watermark = time;
            }
            Element::Idle => self.tell_all(&Item::Idle)?,
            Element::Active => self.tell_all(&Item::Active)?,
            Element::Barrier(_) => {
                self.flush()?;
                self.epoch += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn tell_all(&mut self, item: &Item<T>) -> Result<(), BoxError> {
        (0..self.lanes.len()).try_for_each(|to| self.tell(to, item))
    }

    fn tell(&mut self, to: usize, item: &Item<T>) -> Result<(), BoxError> {
        self.catch_up(to)?;
        self.in_flight += self.lanes[to].batch.push(item)?;
        Ok(())
    }

    fn catch_up(&mut self, to: usize) -> Result<(), BoxError> {
        let lane = &mut self.lanes[to];
        if lane.watermark < self.watermark {
            lane.watermark = self.watermark;
            self.in_flight += lane.batch.push(&Item::<T>::Watermark(self.watermark))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        for to in 0..self.lanes.len() {
            self.catch_up(to)?;
            let batch = &mut self.lanes[to].batch;
            if batch.cost() > 0 {
                self.outbox
                    .push((self.epoch, std::mem::replace(batch, Batch::new(batch.from, to))));
            }
        }
        Ok(())
    }
}
