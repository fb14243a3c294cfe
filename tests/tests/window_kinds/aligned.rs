//! Early and empty results of tumbling, sliding and calendar windows, against a model that keeps every record.

use fastrand::Rng;
use postroom::Timing::{Early, Late, OnTime};
use postroom::testing::Harness;
use postroom::{
    Calendar, Either, Element, Offset, Sliding, TaskError, Timestamp, Timing, Tumbling, Windows,
};
use postroom_tests::*;

use crate::support::*;

pub(crate) fn grid_rows(
    windows: impl Into<Windows>,
    lateness: u64,
    empties: u32,
) -> Result<Rows, TaskError> {
    let windows = windows.into();
    Harness::new(move |events: Events| {
        let windows = events.key_by(key).window(windows);
        let windows = windows.early_results(INTERVAL).with_empty_windows(empties);
        windows.allowed_lateness(ms(lateness)).with_late_records().aggregate("ids", ids()).map(row)
    })
}

struct Model {
    /// Starts and ends, in order.
    windows: Vec<(i64, i64)>,
    lateness: i64,
    empties: u32,
    watermark: i64,
    events: Vec<Event>,
    /// How many of the events have been in a round of early results.
    shown: usize,
    empties_left: [u32; 3],
}

impl Model {
    fn row(&self, key: u8, (start, end): (i64, i64), timing: Timing) -> Row {
        let inside =
            self.events.iter().filter(|it| it.key == key && (start..end).contains(&it.time));
        (key, start, end, timing, inside.map(|it| it.id).collect())
    }

    fn record(&mut self, event: Event) -> (Vec<Row>, Vec<u32>) {
        let mut alive = self.windows.clone();
        alive.retain(|&(start, end)| {
            (start..end).contains(&event.time) && end - 1 + self.lateness > self.watermark
        });
        self.events.push(event);
        let is_late = alive.is_empty() && event.time + self.lateness <= self.watermark;
        let fired = alive.into_iter().filter(|(_, end)| end - 1 <= self.watermark);
        (
            fired.map(|it| self.row(event.key, it, Late)).collect(),
            Vec::from_iter(is_late.then_some(event.id)),
        )
    }

    fn watermark(&mut self, watermark: i64) -> Vec<Row> {
        let mut rows = Vec::new();
        for key in 0..3 {
            for &(start, end) in self
                .windows
                .iter()
                .filter(|it| (self.watermark + 1..=watermark).contains(&(it.1 - 1)))
            {
                let row = self.row(key, (start, end), OnTime);
                let is_in_a_window =
                    |time| self.windows.iter().any(|it| (it.0..it.1).contains(&time));
                let has_more = self
                    .events
                    .iter()
                    .any(|it| it.key == key && it.time >= end && is_in_a_window(it.time));
                let is_reached = watermark < i64::MAX || start <= self.watermark + 1 || has_more;
                let left = &mut self.empties_left[usize::from(key)];
                match row.4.is_empty() {
                    false => *left = self.empties,
                    true if *left > 0 && is_reached => *left -= 1,
                    true => continue,
                }
                rows.push(row);
            }
        }
        self.watermark = watermark;
        rows
    }

    fn early(&mut self) -> Vec<Row> {
        let new = &self.events[std::mem::replace(&mut self.shown, self.events.len())..];
        let open = self.windows.iter().filter(|(_, end)| end - 1 > self.watermark);
        let all = (0..3).flat_map(|key| open.clone().map(move |window| (key, *window)));
        let changed = all.filter(|&(key, (start, end))| {
            new.iter().any(|it| it.key == key && (start..end).contains(&it.time))
        });
        changed.map(|(key, window)| self.row(key, window, Early)).collect()
    }
}

/// Plays random input whose times are about `origin`, in steps of `unit`.
fn compare(
    seed: u64,
    windows: Vec<(i64, i64)>,
    (origin, unit): (i64, i64),
    build: impl Fn(u64, u32) -> Rows,
) {
    let mut rng = Rng::with_seed(seed);
    let (lateness, empties) = (rng.i64(0..3) * 6 * unit, rng.u32(..4));
    let (mut harness, mut passed) = (build(lateness.unsigned_abs(), empties), Timestamp::MIN);
    let (watermark, events) = (origin - 1, Vec::new());
    let mut model =
        Model { windows, lateness, empties, watermark, events, shown: 0, empties_left: [0; 3] };
    harness.watermark(at(watermark)).unwrap();
    for id in 0..120 {
        disturb(&mut harness, seed, id, &mut rng);
        let expected = match rng.u8(..10) {
            0..4 => {
                let time = model.watermark + rng.i64(-20..30) * unit + rng.i64(0..2);
                let event = Event { key: rng.u8(..3), id, time, gap: 0 };
                harness.record_at(event, at(time)).unwrap();
                model.record(event)
            }
            4..8 => {
                let watermark = model.watermark + rng.i64(1..12) * unit;
                harness.watermark(at(watermark)).unwrap();
                (model.watermark(watermark), Vec::new())
            }
            _ => {
                harness.advance(INTERVAL).unwrap();
                (model.early(), Vec::new())
            }
        };
        assert_eq!(take(&mut harness, &mut passed), expected, "seed {seed}, step {id}");
    }
    harness.finish().unwrap();
    assert_eq!(take(&mut harness, &mut passed).0, model.watermark(i64::MAX), "seed {seed}");
    assert_eq!(saved_keys(&mut harness), 0);
}

#[test]
fn tumbling_and_sliding_windows_agree_with_the_model() {
    for seed in 0..40 {
        let (size, slide, offset) =
            [(7, 7, 3), (10, 4, 1), (9, 3, 0), (3, 8, 5), (12, 1, 0)][seed as usize % 5];
        let windows = Sliding::of(ms(size)).every(ms(slide)).offset(Offset::after(ms(offset)));
        let starts =
            (-200..900).filter(|start: &i64| start.rem_euclid(slide as i64) == offset as i64);
        let bounds = starts.map(|start| (start, start + size as i64)).collect();
        compare(seed, bounds, (-100, 1), |lateness, empties| {
            grid_rows(windows, lateness, empties).unwrap()
        });
    }
}

#[test]
fn days_around_a_change_of_the_clocks_agree_with_the_model() {
    const HOUR: i64 = 3_600_000;
    for seed in 0..8 {
        let (zone, origin) =
            [("Europe/Berlin", "2026-03-25T00:00Z"), ("America/Havana", "2023-11-01T00:00Z")]
                [seed as usize % 2];
        let origin = origin.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let date =
            |time| jiff::Timestamp::from_millisecond(time).unwrap().in_tz(zone).unwrap().date();
        let hours = (-100..1000).map(|hour| origin + hour * HOUR);
        let midnights = Vec::from_iter(hours.filter(|time| date(time - 1) != date(*time)));
        let bounds = midnights.windows(2).map(|it| (it[0], it[1])).collect();
        let days = Calendar::days(zone).unwrap();
        compare(seed, bounds, (origin, HOUR), |lateness, empties| {
            general_rows(days.clone(), lateness, empties)
        });
    }
}

pub(crate) fn results(harness: &mut Rows) -> Vec<(i64, i64, Timing, usize)> {
    let brief = |output| match output {
        Either::Left((_, start, end, timing, ids)) => (start, end, timing, Vec::len(&ids)),
        Either::Right(late) => panic!("{late:?} is late"),
    };
    harness.take_records().into_iter().map(brief).collect()
}

#[test]
fn an_early_result_comes_one_interval_after_the_first_change() {
    let mut harness = grid_rows(Tumbling::of(ms(10)), 0, 0).unwrap();
    harness.advance(ms(300)).unwrap().record_at(event(1), at(1)).unwrap();
    harness.advance(INTERVAL - ms(1)).unwrap().record_at(event(2), at(2)).unwrap();
    assert_eq!(results(&mut harness), []);
    assert_eq!(results(harness.advance(ms(1)).unwrap()), [(0, 10, Early, 2)]);
    assert_eq!(results(harness.advance(5 * INTERVAL).unwrap()), []);
    assert_eq!(results(harness.watermark(at(9)).unwrap()), [(0, 10, OnTime, 2)]);
}

#[test]
fn wild_times_give_a_bounded_number_of_empty_windows() {
    let mut harness = grid_rows(Sliding::of(ms(4)).every(ms(2)), 0, 1).unwrap();
    for time in [i64::MIN + 1, 0, i64::MAX] {
        harness.record_at(event(time), at(time)).unwrap();
    }
    let sizes = |harness: &mut Rows| Vec::from_iter(results(harness).iter().map(|it| it.3));
    assert_eq!(sizes(harness.watermark(at(1 << 60)).unwrap()), [1, 1, 0, 1, 1, 0]);
    assert_eq!(sizes(harness.finish().unwrap()), [1, 1]);
    assert_eq!(saved_keys(&mut harness), 0);
}

#[test]
fn a_long_silence_is_filled_at_the_end_of_input() {
    let mut harness = grid_rows(Tumbling::of(ms(1)), 0, 1_000_000).unwrap();
    harness.record_at(event(0), at(0)).unwrap().record_at(event(0), at(70_000)).unwrap();
    assert_eq!(results(harness.finish().unwrap()).len(), 70_001);
}

#[test]
fn in_processing_time_the_end_of_input_gives_no_future_empty_windows() {
    let mut harness = grid_rows(Tumbling::of(2 * INTERVAL).in_processing_time(), 0, 9).unwrap();
    harness.record(event(0)).unwrap().restart().unwrap().advance(4 * INTERVAL).unwrap();
    assert_eq!(
        results(&mut harness),
        [(0, 2000, Early, 1), (0, 2000, OnTime, 1), (2000, 4000, OnTime, 0)]
    );
    harness.record(event(0)).unwrap().finish().unwrap();
    assert_eq!(results(&mut harness), [(4000, 6000, Early, 1), (4000, 6000, OnTime, 1)]);
}

#[test]
fn a_firing_pauses_for_room_and_carries_on_after_a_restore() {
    let mut harness = grid_rows(Tumbling::of(ms(1)), 0, 50_000).unwrap();
    harness.record_at(event(0), at(0)).unwrap();
    harness.driver().push(watermark(19_999)).unwrap();
    assert!(!harness.driver().is_ready());
    let saved = harness.snapshot().unwrap().into_bytes();
    let outputs = harness.take_outputs();
    let before = outputs.iter().take_while(|it| !matches!(it, Element::Barrier(_))).count() as i64;
    assert!((1..20_000).contains(&before));
    let starts = results(harness.restore(saved).unwrap()).into_iter().map(|it| it.0);
    assert!(starts.eq(before..20_000));
}
