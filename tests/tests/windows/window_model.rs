//! Every kind of window, against a model that keeps each record in each of its windows.

use postroom::{Session, Sliding, Tumbling, Windows};
use postroom_tests::*;
use proptest::prelude::*;

use crate::play::{Run, Step, Upset, any_start, clamp, dense_steps, offset, seeded, steps};

#[derive(Debug, Clone, Copy)]
enum Kind {
    Grid { size: i64, slide: i64, shift: i64 },
    Session { gap: i64 },
}

impl Kind {
    fn windows(self, by_clock: bool) -> Windows {
        match self {
            Self::Grid { size, slide, shift } if size == slide => {
                let it = Tumbling::of(ms(size as u64)).offset(offset(shift));
                if by_clock { it.in_processing_time() } else { it }.into()
            }
            Self::Grid { size, slide, shift } => {
                let it = Sliding::of(ms(size as u64)).every(ms(slide as u64)).offset(offset(shift));
                if by_clock { it.in_processing_time() } else { it }.into()
            }
            Self::Session { gap } => {
                let it = Session::with_gap(ms(gap as u64));
                if by_clock { it.in_processing_time() } else { it }.into()
            }
        }
    }
}

fn any_kind() -> impl Strategy<Value = Kind> {
    let grid = |size, slide, shift: i64| Kind::Grid { size, slide, shift: shift % slide };
    prop_oneof![
        1 => (1..15_i64, -15..15_i64).prop_map(move |(size, shift)| grid(size, size, shift)),
        3 => (1..25_i64, 1..10_i64, -9..9_i64).prop_map(move |(a, b, c)| grid(a, b, c)),
        2 => (1..10_i64).prop_map(|gap| Kind::Session { gap }),
    ]
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Output {
    Window { key: u8, start: i64, end: i64, ids: Vec<usize> },
    Late { id: usize },
}

struct Open {
    key: u8,
    start: i128,
    last: i128,
    ids: Vec<usize>,
}

impl Open {
    fn result(&self) -> (i64, Output) {
        let (key, start, end) = (self.key, clamp(self.start), clamp(self.last + 1));
        let mut ids = self.ids.clone();
        ids.sort_unstable();
        (clamp(self.last), Output::Window { key, start, end, ids })
    }
}

struct Model {
    kind: Kind,
    lateness: i64,
    watermark: i64,
    open: Vec<Open>,
    late: u64,
}

impl Model {
    fn is_gone(&self, last: i128) -> bool {
        clamp(last).saturating_add(self.lateness) <= self.watermark
    }

    /// Takes out the windows that a record is in, making those that are missing.
    fn take_windows(&mut self, key: u8, time: i128) -> Vec<Open> {
        let new = |start, length: i64| Open {
            key,
            start,
            last: start + i128::from(length) - 1,
            ids: Vec::new(),
        };
        match self.kind {
            Kind::Grid { size, slide, shift } => (time - i128::from(size) + 1..=time)
                .filter(|start| (start - i128::from(shift)) % i128::from(slide) == 0)
                .map(|start| {
                    let found = self.open.iter().position(|it| (it.key, it.start) == (key, start));
                    found.map_or_else(|| new(start, size), |place| self.open.remove(place))
                })
                .collect(),
            Kind::Session { gap } => {
                let own = new(time, gap);
                let reach = own.last + 1;
                let touches =
                    |it: &mut Open| it.key == key && it.start <= reach && time <= it.last + 1;
                vec![self.open.extract_if(.., touches).fold(own, |a, b| Open {
                    key,
                    start: a.start.min(b.start),
                    last: a.last.max(b.last),
                    ids: [a.ids, b.ids].concat(),
                })]
            }
        }
    }

    fn record(&mut self, key: u8, id: usize, time: i64) -> Vec<(i64, Output)> {
        let mut windows = self.take_windows(key, time.into());
        windows.retain(|window| !self.is_gone(window.last));
        if windows.is_empty() && self.is_gone(time.into()) {
            self.late += 1;
            return vec![(time, Output::Late { id })];
        }
        windows.iter_mut().for_each(|window| window.ids.push(id));
        let due = windows.iter().filter(|window| clamp(window.last) <= self.watermark);
        let results = due.map(Open::result).collect();
        self.open.extend(windows);
        results
    }

    fn advance(&mut self, watermark: i64) -> Vec<(i64, Output)> {
        let before = std::mem::replace(&mut self.watermark, watermark);
        let mut open = std::mem::take(&mut self.open);
        let results = open.iter().map(Open::result);
        let due = results.filter(|(last, _)| before < *last && *last <= watermark).collect();
        open.retain(|window| !self.is_gone(window.last));
        self.open = open;
        due
    }
}

fn check(kind: Kind, lateness: i64, by_clock: bool, steps: Vec<(Step, Upset)>) {
    let mut model = Model { kind, lateness, watermark: i64::MIN, open: Vec::new(), late: 0 };
    let mut run = Run::<(u8, Vec<usize>), _>::new(move |records| {
        let outputs = records
            .key_by(|(key, _)| *key)
            .window(kind.windows(by_clock))
            .allowed_lateness(ms(lateness as u64))
            .with_late_records()
            .reduce("windows", |(key, a), (_, b)| (key, [a, b].concat()));
        let result = |it: postroom::Windowed<u8, (u8, Vec<usize>)>| {
            let (start, end) = (it.window.start.as_millis(), it.window.end.as_millis());
            let mut ids = it.value.1;
            ids.sort_unstable();
            Output::Window { key: it.key, start, end, ids }
        };
        outputs.map(move |it| it.either(result, |(_, ids)| Output::Late { id: ids[0] })).boxed()
    });
    let mut now = 0;
    for (step, upset) in steps {
        let (got, mut expected) = match step {
            Step::Record { key, id, time } => (
                run.push(record_at((key, vec![id]), time), upset),
                model.record(key, id, if by_clock { now } else { time }),
            ),
            Step::Time(time) if by_clock => {
                now = time;
                (run.set_clock(time, upset), model.advance(time - 1))
            }
            Step::Time(time) => (run.push(watermark(time), upset), model.advance(time)),
        };
        expected.sort();
        assert_eq!(got, expected, "at {step:?}");
        assert_eq!(run.has_state(), !model.open.is_empty(), "at {step:?}");
    }
    assert!(!run.has_state());
    assert_eq!(run.late_records(), model.late);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn event_time_windows_match_the_model(
        kind in any_kind(),
        lateness in prop_oneof![Just(0), 1..20_i64],
        steps in any_start().prop_flat_map(steps),
    ) {
        check(kind, lateness, false, steps);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn processing_time_windows_match_the_model(kind in any_kind(), steps in steps(0)) {
        check(kind, 0, true, steps);
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn windows_of_very_many_panes_match_the_model(
        (size, slide, shift) in (30..70_i64, 1..4_i64, 0..3_i64),
        lateness in prop_oneof![Just(0), 1..30_i64],
        steps in any_start().prop_flat_map(dense_steps),
    ) {
        check(Kind::Grid { size, slide, shift: shift % slide }, lateness, false, steps);
    }
}
