//! One type of record and of state for nearly all tests, since each takes time to compile.

use std::time::Duration;

use fastrand::Rng;
use postroom::aggregates::{Combinable, collect};
use postroom::testing::Harness;
use postroom::{
    Boxed, Either, Element, GeneralWindows, IntoWindows, Stream, Timestamp, Timing, WindowUpdate,
};
use postroom_tests::*;

pub(crate) const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Event {
    pub(crate) key: u8,
    pub(crate) id: u32,
    pub(crate) time: i64,
    pub(crate) gap: u64,
}

pub(crate) type Events = Stream<Event, Boxed<Event, Event>>;

/// A key, a window's start and end, a timing, and the sorted ids of its records.
pub(crate) type Row = (u8, i64, i64, Timing, Vec<u32>);

/// Gives results, and late records.
pub(crate) type Rows = Harness<Event, Either<Row, Event>>;

pub(crate) fn key(event: &Event) -> u8 {
    event.key
}

pub(crate) fn ids() -> impl Combinable<In = Event, Accumulator = Vec<u32>, Out = Vec<u32>> {
    collect(|event: &Event| event.id)
}

pub(crate) fn event(time: i64) -> Event {
    Event { key: 0, id: 0, time, gap: 0 }
}

pub(crate) fn row<V: Into<Option<Vec<u32>>>>(
    output: Either<WindowUpdate<u8, V>, Event>,
) -> Either<Row, Event> {
    match output {
        Either::Left(WindowUpdate { key, window, value, timing, .. }) => {
            let mut ids = value.into().inspect(|ids| assert!(!ids.is_empty())).unwrap_or_default();
            ids.sort_unstable();
            Either::Left((key, window.start.as_millis(), window.end.as_millis(), timing, ids))
        }
        Either::Right(late) => Either::Right(late),
    }
}

/// Windows with every option.
pub(crate) fn general_rows(
    windows: impl IntoWindows<Event, Kind = GeneralWindows> + Clone + 'static,
    lateness: u64,
    empties: u32,
) -> Rows {
    Harness::new(move |events: Events| {
        let windows = events.key_by(key).window(windows.clone());
        let windows = windows.early_results(INTERVAL).with_empty_windows(empties);
        windows.allowed_lateness(ms(lateness)).with_late_records().aggregate("ids", ids()).map(row)
    })
    .unwrap()
}

/// The results so far, sorted, and the ids of the late records. Only a late result is behind `watermark`,
/// which is the last that came out.
pub(crate) fn take(harness: &mut Rows, watermark: &mut Timestamp) -> (Vec<Row>, Vec<u32>) {
    let (mut rows, mut late) = (Vec::new(), Vec::new());
    for output in harness.take_outputs() {
        match output {
            Element::Record(Either::Left(row), timestamp) => {
                assert_eq!(timestamp, Some(at(row.2 - 1)));
                assert!(row.3 == Timing::Late || timestamp > Some(*watermark), "{row:?} is late");
                rows.push(row);
            }
            Element::Record(Either::Right(event), _) => late.push(event.id),
            Element::Watermark(time) => *watermark = time,
            _ => {}
        }
    }
    rows.sort();
    (rows, late)
}

/// Restarts now and then. One seed in eight has no memory for state.
pub(crate) fn disturb<Out>(harness: &mut Harness<Event, Out>, seed: u64, step: u32, rng: &mut Rng) {
    if step == 0 && seed % 8 == 7 {
        harness.state_memory(0).unwrap();
    } else if rng.u8(..25) == 0 {
        harness.restart().unwrap();
    }
}

/// How many keys have a value or a timer, by the manifest of a snapshot.
pub(crate) fn saved_keys<Out>(harness: &mut Harness<Event, Out>) -> u64 {
    let snapshot = harness.snapshot().unwrap().into_bytes();
    let manifest: serde_json::Value = rmp_serde::from_slice(&snapshot[20..]).unwrap();
    let states = manifest["operators"][0]["states"].as_array().unwrap();
    states.iter().find_map(|state| state["keys"].as_u64()).unwrap()
}
