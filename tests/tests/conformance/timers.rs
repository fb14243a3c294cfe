//! Keyed state and timers in both time domains, across restores.

use std::time::Duration;

use postroom::testing::Harness;
use postroom::{BoxError, Context, KeyState, KeyedOperator, TimeDomain, Timer, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::corpus::{Player, events};

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Record {
        key: String,
        time: Timestamp,
        #[serde(default)]
        commands: Vec<Command>,
    },
    Watermark {
        time: Timestamp,
    },
    Clock {
        time: Timestamp,
    },
    Restore,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "cmd", rename_all = "snake_case")]
pub(crate) enum Command {
    Set {
        domain: Domain,
        time: Timestamp,
        #[serde(default)]
        then: Vec<Command>,
    },
    Delete {
        domain: Domain,
        time: Timestamp,
    },
    Add {
        value: i64,
    },
    Clear,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Domain {
    Event,
    Processing,
}

impl Domain {
    fn timer(self, time: Timestamp) -> Timer {
        match self {
            Self::Event => Timer::event(time),
            Self::Processing => Timer::processing(time),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Account {
    sum: Option<i64>,
    /// What each timer runs when it fires.
    plans: Vec<(Domain, Timestamp, Vec<Command>)>,
}

impl Account {
    fn take_plan(&mut self, timer: Timer) -> Vec<Command> {
        let plans = self.plans.extract_if(.., |(domain, time, _)| domain.timer(*time) == timer);
        plans.flat_map(|(_, _, commands)| commands).collect()
    }
}

fn run(commands: Vec<Command>, state: &mut KeyState<String, Account>, cx: &mut Context<Value>) {
    for command in commands {
        match command {
            Command::Set { domain, time, then } => {
                state.set_timer(domain.timer(time));
                state.or_default().take_plan(domain.timer(time));
                if !then.is_empty() {
                    state.or_default().plans.push((domain, time, then));
                }
            }
            Command::Delete { domain, time } => {
                state.cancel_timer(domain.timer(time));
                state.or_default().take_plan(domain.timer(time));
            }
            Command::Add { value } => {
                let sum = state.or_default().sum.unwrap_or(0).wrapping_add(value);
                state.or_default().sum = Some(sum);
                cx.emit(json!({"ev": "sum", "key": state.key(), "sum": sum}));
            }
            Command::Clear => state.or_default().sum = None,
        }
    }
    // So that keys with timers but no state are played too.
    if state.get().is_some_and(|account| account.sum.is_none() && account.plans.is_empty()) {
        state.clear();
    }
}

struct Interpreter;

impl KeyedOperator for Interpreter {
    type Key = String;
    type In = (String, Vec<Command>);
    type Out = Value;
    type State = Account;

    fn on_record(
        &mut self,
        (_, commands): Self::In,
        state: &mut KeyState<String, Account>,
        cx: &mut Context<Value>,
    ) -> Result<(), BoxError> {
        run(commands, state, cx);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<String, Account>,
        cx: &mut Context<Value>,
    ) -> Result<(), BoxError> {
        let in_event_time = timer.domain() == TimeDomain::Event;
        cx.emit(json!({
            "ev": "timer",
            "key": state.key(),
            "domain": if in_event_time { Domain::Event } else { Domain::Processing },
            "time": timer.time(),
            "sum": state.get().and_then(|account| account.sum),
            "watermark": Some(cx.watermark()).filter(|it| *it > Timestamp::MIN),
        }));
        run(state.or_default().take_plan(timer), state, cx);
        Ok(())
    }
}

/// With `SPILLS` it has no memory for state.
pub(crate) struct Timers<const SPILLS: bool>(Harness<(String, Vec<Command>), Value>);

impl<const SPILLS: bool> Player for Timers<SPILLS> {
    type Op = Op;

    fn start(_: &Value) -> Result<Self, BoxError> {
        let mut harness = Harness::<(String, _), _>::new(|records| {
            records.key_by_ref(|(key, _)| key.as_str()).process("interpreter", Interpreter)
        })?;
        if SPILLS {
            harness.state_memory(0)?.take_outputs();
        }
        Ok(Self(harness))
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        let Self(harness) = self;
        let restored = matches!(op, Op::Restore);
        match op {
            Op::Record { key, time, commands } => harness.record_at((key, commands), time),
            Op::Watermark { time } => harness.watermark(time),
            Op::Clock { time } => {
                let millis = u64::try_from(time.as_millis() - harness.now().as_millis())?;
                harness.advance(Duration::from_millis(millis))
            }
            Op::Restore => harness.restart(),
        }?;
        Ok(with_ties_sorted(events(harness.take_outputs(), restored)?))
    }

    fn expected(&mut self, out: Vec<Value>) -> Vec<Value> {
        with_ties_sorted(out)
    }
}

/// Flink fires timers of the same instant in no defined order.
fn with_ties_sorted(mut events: Vec<Value>) -> Vec<Value> {
    let tie = |a: &Value, b: &Value| {
        a["ev"] == "timer" && ["ev", "domain", "time"].iter().all(|field| a[field] == b[field])
    };
    for run in events.chunk_by_mut(tie) {
        run.sort_by(|a, b| a["key"].as_str().cmp(&b["key"].as_str()));
    }
    events
}
