//! Replies that are sent when a checkpoint covers a record.

use std::collections::VecDeque;

use postroom_mailbox::Responder;

use crate::checkpoint::format::CheckpointId;

#[derive(Debug, Default)]
pub(crate) struct Receipts {
    /// In order of record, each with the first checkpoint that covers it, once there is one.
    waiting: VecDeque<(Option<CheckpointId>, Responder<CheckpointId>)>,
    /// How many were left after the last removal of receipts that nobody waits for.
    wanted: usize,
}

impl Receipts {
    /// Takes the receipt of a record that has just been processed.
    pub(crate) fn add(&mut self, receipt: Responder<CheckpointId>) {
        // Dropping unwanted receipts bounds the memory, however rare checkpoints are.
        if self.waiting.len() >= 2 * self.wanted + 1024 {
            self.waiting.retain(|(_, receipt)| receipt.is_wanted());
            self.wanted = self.waiting.len();
        }
        self.waiting.push_back((None, receipt));
    }

    pub(crate) fn captured(&mut self, id: CheckpointId) {
        let uncovered = self.waiting.iter_mut().rev().take_while(|(cover, _)| cover.is_none());
        uncovered.for_each(|(cover, _)| *cover = Some(id));
    }

    /// A checkpoint also covers the records of earlier ones that were aborted.
    pub(crate) fn completed(&mut self, id: CheckpointId) {
        while let Some((_, receipt)) =
            self.waiting.pop_front_if(|(cover, _)| cover.is_some_and(|it| it <= id))
        {
            receipt.send(id);
        }
    }
}
