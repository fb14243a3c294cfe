//! Adds to a task's recording, which its handles can read at any time.

use std::sync::{Arc, Mutex};

use super::{Digest, Plan, StageState};
use crate::recording::{Entry, Recording, Step, Stop};
use crate::sync::lock;

pub(crate) struct Recorder {
    pub(crate) recording: Arc<Mutex<Recording>>,
    digest: Digest,
    /// For a read whose length is not known yet: its source, and how many records that had given.
    read: Option<(usize, u64)>,
    /// The watermarks in that read.
    pub(super) watermarks: u32,
}

impl Recorder {
    pub(crate) fn new(recording: Arc<Mutex<Recording>>, digest: Digest) -> Self {
        Self { recording, digest, read: None, watermarks: 0 }
    }

    /// A read is measured only when the next step begins, so that reading need not look for a recorder twice.
    pub(super) fn add(&mut self, step: Step, plan: &Plan, stages: &[StageState], has_failed: bool) {
        if let Some((source, before)) = self.read.take().filter(|_| !has_failed) {
            self.end_read((stages[source].read_in_this_run - before) as u32, None);
        }
        if let Step::Read { source, .. } = step {
            (self.read, self.watermarks) = (Some((source, stages[source].read_in_this_run)), 0);
        }
        let mut recording = lock(&self.recording);
        recording.push(Entry::Step(self.digest.take(plan, stages), step));
        if let Step::Complete(id) = step {
            recording.forget_before(id);
        }
    }

    pub(super) fn end_read(&mut self, records: u32, answer: Option<Stop>) {
        self.read = None;
        if let Some(Entry::Step(_, Step::Read { elements, stop, .. })) =
            lock(&self.recording).entries.back_mut()
        {
            (*elements, *stop) = (Some(records + self.watermarks), answer);
        }
    }
}
