//! Every kind of window in both time domains, across restores.

use postroom::testing::Harness;
use postroom::{Aggregate, BoxError, Session, Sliding, Timestamp, Tumbling, Windowed, Windows};
use postroom_tests::ms;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::corpus::{Player, events, offset};

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Record { key: String, time: Option<Timestamp>, value: i64 },
    Watermark { time: Timestamp },
    Clock { time: Timestamp },
    Restore,
}

struct CountAndSum;

impl Aggregate for CountAndSum {
    type In = (String, i64);
    type Accumulator = (u64, i64);
    type Out = (u64, i64);

    fn create(&self) -> (u64, i64) {
        (0, 0)
    }

    fn add(&self, totals: &mut (u64, i64), (_, value): (String, i64)) {
        self.merge(totals, &(1, value));
    }

    fn merge(&self, (count, sum): &mut (u64, i64), other: &(u64, i64)) {
        (*count, *sum) = (*count + other.0, sum.wrapping_add(other.1));
    }

    fn result(&self, totals: &(u64, i64)) -> (u64, i64) {
        *totals
    }
}

fn windows(config: &Value) -> Result<Windows, BoxError> {
    let length = |field| u64::deserialize(&config[field]).map(ms);
    let by_clock = config["domain"] == "processing";
    Ok(match config["window"].as_str() {
        Some("tumbling") => {
            let it = Tumbling::of(length("size")?).offset(offset(&config["offset"])?);
            if by_clock { it.in_processing_time() } else { it }.into()
        }
        Some("sliding") => {
            let it = Sliding::of(length("size")?).every(length("slide")?);
            let it = it.offset(offset(&config["offset"])?);
            if by_clock { it.in_processing_time() } else { it }.into()
        }
        Some("session") => {
            let it = Session::with_gap(length("gap")?);
            if by_clock { it.in_processing_time() } else { it }.into()
        }
        other => return Err(format!("no window is called {other:?}").into()),
    })
}

fn window(Windowed { key, window, value, .. }: Windowed<String, (u64, i64)>) -> Value {
    let (start, end, (count, sum)) = (window.start, window.end, value);
    json!({"ev": "window", "key": key, "start": start, "end": end, "count": count, "sum": sum})
}

fn late((key, value): (String, i64)) -> Value {
    json!({"ev": "late", "key": key, "value": value})
}

/// With `SPILLS` it has no memory for state.
pub(crate) struct Windowing<const SPILLS: bool> {
    harness: Harness<(String, i64), Value>,
    in_record_step: bool,
}

impl<const SPILLS: bool> Player for Windowing<SPILLS> {
    type Op = Op;

    fn start(config: &Value) -> Result<Self, BoxError> {
        let (windows, lateness) = (windows(config)?, ms(u64::deserialize(&config["lateness"])?));
        let mut harness = Harness::<(String, i64), _>::new(move |records| {
            records
                .key_by_ref(|(key, _)| key.as_str())
                .window(windows)
                .allowed_lateness(lateness)
                .with_late_records()
                .aggregate("windows", CountAndSum)
                .map(|output| output.either(window, late))
        })?;
        if SPILLS {
            harness.state_memory(0)?.take_outputs();
        }
        Ok(Self { harness, in_record_step: false })
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        let (harness, restored) = (&mut self.harness, matches!(op, Op::Restore));
        self.in_record_step = matches!(op, Op::Record { .. });
        match op {
            Op::Record { key, time: Some(time), value } => harness.record_at((key, value), time),
            Op::Record { key, time: None, value } => harness.record((key, value)),
            Op::Watermark { time } => harness.watermark(time),
            Op::Clock { time } => {
                harness.advance(ms(u64::try_from(time.as_millis() - harness.now().as_millis())?))
            }
            Op::Restore => harness.restart(),
        }?;
        let events = events(harness.take_outputs(), restored)?;
        Ok(self.expected(events))
    }

    /// Flink fires windows that end together, or that one record joins, in no defined order.
    fn expected(&mut self, mut events: Vec<Value>) -> Vec<Value> {
        let tie = |a: &Value, b: &Value| {
            [a, b].iter().all(|it| it["ev"] == "window")
                && (self.in_record_step || a["end"] == b["end"])
        };
        for run in events.chunk_by_mut(tie) {
            run.sort_by_key(|it| (it["key"].as_str().map(str::to_owned), it["start"].as_i64()));
        }
        events
    }
}
