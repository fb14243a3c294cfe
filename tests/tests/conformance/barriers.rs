//! Barrier alignment. Blocking and resuming are compared by the inputs that they leave blocked.

use std::collections::BTreeSet;

use postroom::host::{AbortReason, Aligner, InputId};
use postroom::{Barrier, BoxError, CheckpointId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::corpus::{Player, inputs};

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Barrier { input: usize, id: CheckpointId },
    Cancel { id: CheckpointId },
    End { input: usize },
}

pub(crate) struct Barriers {
    aligner: Aligner,
    inputs: usize,
    blocked_in_flink: BTreeSet<Option<u64>>,
}

impl Player for Barriers {
    type Op = Op;

    fn start(config: &Value) -> Result<Self, BoxError> {
        let inputs = inputs(config)?;
        Ok(Self { aligner: Aligner::new(inputs), inputs, blocked_in_flink: BTreeSet::new() })
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        let alignment = match op {
            Op::Barrier { input, id } => {
                self.aligner.barrier(InputId::new(input), Barrier::new(id))
            }
            Op::Cancel { id } => self.aligner.cancel(id),
            Op::End { input } => self.aligner.close(InputId::new(input)),
        };
        let abort = alignment.abort.map(|(id, reason)| {
            let reason = match reason {
                AbortReason::Subsumed => "subsumed",
                AbortReason::Cancelled => "cancelled",
                _ => "unknown to Flink",
            };
            json!({"ev": "abort", "id": id, "reason": reason})
        });
        let trigger = alignment.trigger.map(|it| json!({"ev": "trigger", "id": it.id()}));
        let blocked: Vec<_> =
            (0..self.inputs).filter(|it| self.aligner.is_blocked(InputId::new(*it))).collect();
        Ok(abort.into_iter().chain(trigger).chain([json!({"blocked": blocked})]).collect())
    }

    fn expected(&mut self, out: Vec<Value>) -> Vec<Value> {
        let mut events = Vec::new();
        for event in out {
            match event["ev"].as_str() {
                Some("block") => _ = self.blocked_in_flink.insert(event["input"].as_u64()),
                Some("resume") => _ = self.blocked_in_flink.remove(&event["input"].as_u64()),
                _ => events.push(event),
            }
        }
        events.push(json!({"blocked": self.blocked_in_flink}));
        events
    }
}
