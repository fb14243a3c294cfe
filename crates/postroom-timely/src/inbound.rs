//! The receiving end of the exchange, and the writing chain.
//!
//! Invariant: the chain gets a barrier after every batch of its epoch, and before any of the next.
//! Nothing here is saved: after a restore, readers say again how far they had come.

use std::collections::VecDeque;
use std::convert::Infallible;

use postroom::host::{InputId, KeyWatch, Valve};
use postroom::{BoxError, Element, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::batch::{Batch, Item};
use crate::hosted::{Hosted, TURN};
use crate::message::Message;
use crate::watchdog::Pulse;

pub(crate) struct Inbound<T: 'static> {
    pub(crate) chain: Hosted<Infallible, T>,
    epoch: u64,
    batches: VecDeque<Batch>,
    /// The batches of the next epoch.
    stash: VecDeque<Batch>,
    /// What is left of the batch that was taken last.
    elements: VecDeque<Element<T>>,
    valve: Valve,
    watch: Option<KeyWatch>,
    /// For each reader, whether it has sent its final watermark.
    gone: Vec<bool>,
    /// How many readers have not ended.
    open: usize,
}

impl<T: Serialize + DeserializeOwned> Inbound<T> {
    pub(crate) fn new(
        chain: Hosted<Infallible, T>,
        watch: Option<KeyWatch>,
        readers: usize,
    ) -> Self {
        Self {
            chain,
            epoch: 0,
            batches: VecDeque::new(),
            stash: VecDeque::new(),
            elements: VecDeque::new(),
            valve: Valve::new(readers),
            watch,
            gone: vec![false; readers],
            open: readers,
        }
    }

    pub(crate) fn receive(&mut self, epoch: u64, batch: Batch) {
        debug_assert!(
            matches!(epoch.checked_sub(self.epoch), Some(0 | 1)),
            "{epoch} came in {}",
            self.epoch
        );
        if epoch == self.epoch { &mut self.batches } else { &mut self.stash }.push_back(batch);
    }

    /// All batches of the epochs before `frontier` have been received. Returns whether there is more
    /// to do at once.
    pub(crate) fn turn(
        &mut self,
        frontier: u64,
        messages: &mut Vec<(usize, Message)>,
        pulse: &Pulse,
    ) -> Result<bool, BoxError> {
        self.chain.driver.poll()?;
        let mut more = !self.chain.suspended && self.pump(messages, pulse)?;
        let is_aligned =
            frontier > self.epoch && self.batches.is_empty() && self.elements.is_empty();
        if is_aligned && self.chain.take_barrier()? {
            std::mem::swap(&mut self.batches, &mut self.stash);
            (self.epoch, more) = (self.epoch + 1, true);
        }
        Ok(more | self.chain.sweep()?)
    }

    fn pump(
        &mut self,
        messages: &mut Vec<(usize, Message)>,
        pulse: &Pulse,
    ) -> Result<bool, BoxError> {
        for _ in 0..TURN {
            pulse.step();
            if !self.chain.driver.is_ready() {
                return Ok(false);
            } else if let Some(element) = self.elements.pop_front() {
                self.chain.driver.push(element)?;
            } else if let Some(batch) = self.batches.pop_front() {
                messages.push((batch.from, Message::Credit(batch.cost())));
                batch.read(|item| self.unpack(batch.from, item))?;
            } else if self.open == 0 {
                self.chain.driver.end_input()?;
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn unpack(&mut self, from: usize, item: Item<T>) -> Result<(), BoxError> {
        let (Self { elements, valve, .. }, input) = (&mut *self, InputId::new(from));
        match item {
            Item::Record(record, time) => elements.push_back(Element::Record(record, time)),
            Item::Key(key) => self.watch.iter().try_for_each(|it| it.check(&key).map(drop))?,
            Item::End => {
                self.open -= 1;
                self.leave(from);
            }
            Item::Watermark(Timestamp::MAX) => self.leave(from),
            Item::Watermark(time) => {
                elements.extend(valve.watermark(input, time).map(Element::from))
            }
            Item::Idle => elements.extend(valve.idle(input).map(Element::from)),
            Item::Active => elements.extend(valve.hold(input).map(Element::from)),
        }
        Ok(())
    }

    /// A reader that has ended counts as idle until all have. At the end of time, it would fire every
    /// window as soon as the others went idle. The end of input gives the final watermark.
    fn leave(&mut self, from: usize) {
        if std::mem::replace(&mut self.gone[from], true) {
            return;
        }
        if self.gone.contains(&false) {
            self.elements.extend(self.valve.idle(InputId::new(from)).map(Element::from));
        }
    }
}
