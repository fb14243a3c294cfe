//! The interval join of two connected inputs, across restores.

use std::ops::Bound;

use postroom::{BoxError, Element, EventTime, InputSender, Offset, Stream, Timestamp};
use postroom_tests::{Rig, Setup, barrier};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::corpus::{Player, events, offset};

type Record = (String, i64);
type Bounds = (Bound<Offset>, Bound<Offset>);

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Record { input: usize, key: String, time: Timestamp, value: i64 },
    Watermark { input: usize, time: Timestamp },
    Restore,
}

pub(crate) struct Join {
    bounds: Bounds,
    inputs: [InputSender<Record>; 2],
    rig: Rig<Value>,
    snapshots: u64,
}

impl Join {
    fn open(bounds: Bounds, setup: Setup, snapshots: u64) -> Self {
        let [(to_left, left), (to_right, right)] = ["left", "right"].map(|name| {
            let (sender, input) = postroom::input::<Record>(4);
            (sender, Stream::from_inputs([input], EventTime::given()).named(name))
        });
        let late = |input| move |(key, value)| json!({"ev": "late", "input": input, "key": key, "value": value});
        let joined = left
            .connect(right)
            .key_by_ref(|record| record.as_ref().either(|it| it, |it| it).0.as_str())
            .interval_join_with_late_records("join", bounds, |(key, left), (_, right)| {
                json!({"ev": "pair", "key": key, "left": left, "right": right})
            })
            .map(move |output| output.either(|pair| pair, |it| it.either(late(0), late(1))));
        let rig = setup.snapshots().collect(joined);
        Self { bounds, inputs: [to_left, to_right], rig, snapshots }
    }
}

impl Player for Join {
    type Op = Op;

    fn start(config: &Value) -> Result<Self, BoxError> {
        let bound = |name: &str| -> Result<_, BoxError> {
            let inclusive = bool::deserialize(&config[format!("{name}_inclusive")])?;
            Ok(if inclusive { Bound::Included } else { Bound::Excluded }(offset(&config[name])?))
        };
        Ok(Self::open((bound("lower")?, bound("upper")?), Setup::default(), 0))
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        match op {
            Op::Record { input, key, time, value } => {
                self.inputs[input].try_send_element(Element::Record((key, value), Some(time)))?;
            }
            Op::Watermark { input, time } => {
                self.inputs[input].try_send_element(Element::Watermark(time))?;
            }
            Op::Restore => {
                let id = self.snapshots + 1;
                self.inputs.iter().try_for_each(|input| input.try_send_element(barrier(id)))?;
                let setup = Setup::default().restore(self.rig.run().snapshot());
                assert_eq!(self.rig.outputs(), [barrier(id)]);
                *self = Self::open(self.bounds, setup, id);
            }
        }
        let events = events(self.rig.run().outputs(), false)?;
        Ok(self.expected(events))
    }

    /// Flink meets a record's partners in no defined order.
    fn expected(&mut self, mut events: Vec<Value>) -> Vec<Value> {
        events.sort_by_key(|event| (event["left"].as_i64(), event["right"].as_i64()));
        events
    }
}
