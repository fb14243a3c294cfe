//! Watermarks and statuses of many inputs.

use postroom::host::{InputId, TimeSignal, Valve};
use postroom::{BoxError, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::corpus::{Player, inputs};

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Watermark { input: usize, time: Timestamp },
    Idle { input: usize },
    Active { input: usize },
}

impl Player for Valve {
    type Op = Op;

    fn start(config: &Value) -> Result<Self, BoxError> {
        Ok(Valve::new(inputs(config)?))
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        match op {
            Op::Watermark { input, time } => {
                self.watermark(InputId::new(input), time).map(event).collect()
            }
            Op::Idle { input } => self.idle(InputId::new(input)).map(event).collect(),
            Op::Active { input } => self.active(InputId::new(input)).map(event).collect(),
        }
    }
}

fn event(signal: TimeSignal) -> Result<Value, BoxError> {
    match signal {
        TimeSignal::Watermark(time) => Ok(json!({"ev": "watermark", "time": time})),
        TimeSignal::Idle => Ok(json!({"ev": "idle"})),
        TimeSignal::Active => Ok(json!({"ev": "active"})),
        other => Err(format!("Flink has no signal like {other:?}").into()),
    }
}
