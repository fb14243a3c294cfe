//! Sums up what a chain has done, so that a replay can tell when it does something else.

use std::sync::Arc;

use super::{Plan, StageState};
use crate::status::RecordCalls;

/// Each stage's count of records, and what that was at the last digest.
pub(crate) struct Digest(Vec<(Arc<RecordCalls>, u64)>);

impl Digest {
    pub(crate) fn new(calls: &[Arc<RecordCalls>]) -> Self {
        Self(calls.iter().map(|calls| (Arc::clone(calls), 0)).collect())
    }

    /// Covers the records that each stage has taken since the last digest, and the event time of those
    /// that save it. A test may replace a sink with one that does not.
    pub(crate) fn take(&mut self, plan: &Plan, stages: &[StageState]) -> u32 {
        let mut digest = crc32fast::Hasher::new();
        for (index, ((calls, before), state)) in self.0.iter_mut().zip(stages).enumerate() {
            let records = calls.count() - std::mem::replace(before, calls.count());
            digest.update(&records.to_le_bytes());
            if plan.stages[index].stateful && !plan.is_sink(index) {
                digest.update(&state.progress.watermark.as_millis().to_le_bytes());
                digest.update(&[state.idle.into()]);
            }
        }
        digest.finalize()
    }
}
