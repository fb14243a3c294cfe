//! Reads one kind of scenario, and compares each step's events with Flink's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use postroom::{BoxError, Element, Offset, Panicked};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// What plays one kind of scenario.
pub(crate) trait Player: Sized {
    type Op: DeserializeOwned;

    fn start(config: &Value) -> Result<Self, BoxError>;

    /// Returns the step's events, in the form that they are compared in.
    fn step(&mut self, op: Self::Op) -> Result<Vec<Value>, BoxError>;

    /// Brings Flink's events for the step just played into that form.
    fn expected(&mut self, out: Vec<Value>) -> Vec<Value> {
        out
    }
}

#[derive(Deserialize)]
struct Scenario {
    name: String,
    #[serde(default)]
    config: Value,
    steps: Vec<Value>,
}

pub(crate) fn inputs(config: &Value) -> Result<usize, BoxError> {
    Ok(usize::deserialize(&config["inputs"])?)
}

pub(crate) fn offset(millis: &Value) -> Result<Offset, BoxError> {
    let millis = i64::deserialize(millis)?;
    let length = Duration::from_millis(millis.unsigned_abs());
    Ok(if millis < 0 { Offset::before(length) } else { Offset::after(length) })
}

/// The events in what an operator emitted. Only a step that restores has a barrier.
pub(crate) fn events(outputs: Vec<Element<Value>>, restored: bool) -> Result<Vec<Value>, BoxError> {
    let mut events = Vec::new();
    for output in outputs {
        match output {
            Element::Record(mut event, timestamp) => {
                event["ts"] = json!(timestamp);
                events.push(event);
            }
            Element::Watermark(time) => events.push(json!({"ev": "watermark", "time": time})),
            Element::Barrier(_) if restored => {}
            other => return Err(format!("unexpected output {other:?}").into()),
        }
    }
    Ok(events)
}

fn folder() -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    match std::env::var_os("POSTROOM_SCENARIOS") {
        // Cargo runs tests in the package's folder, which is not where the command was typed.
        Some(folder) => package.parent().expect("the package is in a workspace").join(folder),
        None => package.join("conformance"),
    }
}

pub(crate) fn play<P: Player>(kind: &str) {
    let path = folder().join(format!("{kind}.jsonl"));
    let file = path.display();
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{file}: {error}"));
    let scenarios: Vec<Scenario> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .unwrap_or_else(|error| panic!("{file}: {error}"));
    assert!(!scenarios.is_empty(), "{file} has no scenario");

    let failures: Vec<_> = scenarios.iter().filter_map(|it| play_one::<P>(it).err()).collect();
    let (failed, all) = (failures.len(), scenarios.len());
    assert!(failed == 0, "{failed} of {all} scenarios in {file} fail:\n{}", failures.join("\n"));
    println!("{all} {kind} scenarios match");
}

fn play_one<P: Player>(Scenario { name, config, steps }: &Scenario) -> Result<(), String> {
    let mut player = P::start(config).map_err(|error| format!("scenario `{name}`: {error}"))?;
    for (index, step) in steps.iter().enumerate() {
        Panicked::catch(|| compare(&mut player, step))
            .unwrap_or_else(|panic| Err(panic.into()))
            .map_err(|error| {
                format!("scenario `{name}`, step {index} (from 0): {step}\n{error}")
            })?;
    }
    Ok(())
}

fn compare<P: Player>(player: &mut P, step: &Value) -> Result<(), BoxError> {
    let out = Option::<Vec<Value>>::deserialize(&step["out"])?.unwrap_or_default();
    let got = player.step(P::Op::deserialize(step)?)?;
    let expected = player.expected(out);
    let [expected, got] = [expected, got].map(without_nulls);
    if expected == got {
        Ok(())
    } else {
        Err(format!("  expected {expected}\n  got      {got}").into())
    }
}

/// An absent field and a null one mean the same.
fn without_nulls(mut events: Vec<Value>) -> Value {
    for event in events.iter_mut().filter_map(Value::as_object_mut) {
        event.retain(|_, field| !field.is_null());
    }
    events.into()
}
