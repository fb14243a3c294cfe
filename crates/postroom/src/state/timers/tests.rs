use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::queue::{SLICE, STALE_ALLOWANCE};
use super::*;

impl Timers {
    pub(in crate::state) fn next_due(
        &mut self,
        domain: TimeDomain,
        limit: Timestamp,
    ) -> Option<Due> {
        loop {
            if let Poll::Ready(due) = self.poll_due(domain, limit) {
                return due;
            }
        }
    }
}

#[derive(Debug, Clone)]
enum Step {
    Set(usize, Timer),
    Delete(usize, Timer),
    /// Fires at most this many, so that other steps fall in the middle of a firing.
    Fire(TimeDomain, Timestamp, usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let domain = prop_oneof![Just(TimeDomain::Event), Just(TimeDomain::Processing)];
    let time = prop_oneof![9 => 0..24i64, 1 => Just(i64::MAX), 1 => 65_530..65_545i64]
        .prop_map(Timestamp::from_millis);
    let timer = (domain, time, 0..2u64).prop_map(|(domain, time, tag)| Timer { domain, time, tag });
    let step = prop_oneof![
        6 => (0..3usize, timer.clone()).prop_map(|(key, timer)| Step::Set(key, timer)),
        2 => (0..3usize, timer.clone()).prop_map(|(key, timer)| Step::Delete(key, timer)),
        1 => (timer, 1..12usize).prop_map(|(at, most)| Step::Fire(at.domain, at.time, most)),
    ];
    prop::collection::vec(step, 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn timers_fire_by_time_and_then_in_the_order_set(steps in steps()) {
        let mut timers = Timers::default();
        let mut model: Vec<(usize, Timer)> = Vec::new();
        for step in steps {
            match step {
                Step::Set(key, timer) => {
                    timers.set(Slot::new(key), timer);
                    if !model.contains(&(key, timer)) {
                        model.push((key, timer));
                    }
                }
                Step::Delete(key, timer) => {
                    timers.delete(Slot::new(key), timer);
                    model.retain(|set| *set != (key, timer));
                }
                Step::Fire(domain, limit, most) => for _ in 0..most {
                    let due = model.iter().filter(|(_, it)| it.domain == domain && it.time <= limit);
                    let expected = due.min_by_key(|(_, timer)| timer.time).copied();
                    let due = timers.next_due(domain, limit);
                    prop_assert_eq!(due.map(|due| (due.slot.index(), due.timer)), expected);
                    due.into_iter().for_each(|due| timers.delete(due.slot, due.timer));
                    model.retain(|set| Some(*set) != expected);
                },
            }
        }
    }
}

fn event(millis: i64) -> Timer {
    Timer::event(Timestamp::from_millis(millis))
}

#[test]
fn postponing_a_timer_leaves_the_queue_alone() {
    let mut timers = Timers::default();
    let slot = Slot::new(0);
    for millis in 0..100 {
        timers.delete(slot, event(millis - 1));
        timers.set(slot, event(millis));
    }
    assert_eq!(timers.queues[0].buckets.len(), 1);
}

#[test]
fn stale_entries_stay_proportional_to_live_timers() {
    let mut timers = Timers::default();
    let kept = Slot::new(0);
    timers.set(kept, event(7));
    for millis in (0..20_000).rev().chain(vec![5; 20_000]).chain(vec![i64::MAX; 20_000]) {
        let slot = Slot::new(1);
        timers.set(slot, event(millis));
        timers.delete(slot, event(millis));
        assert!(timers.queues[0].buckets.len() <= 4 + STALE_ALLOWANCE);
    }
    let due = timers.next_due(TimeDomain::Event, Timestamp::MAX).unwrap();
    assert_eq!((due.slot, due.timer), (kept, event(7)));
}

/// Clearing them out any sooner would make setting timers take quadratic time.
#[test]
fn stale_entries_are_left_until_they_outnumber_live_timers() {
    let (mut timers, live) = (Timers::default(), 2 * STALE_ALLOWANCE);
    for slot in (0..2 * live).map(Slot::new) {
        timers.set(slot, event(7));
        if slot.index() >= live {
            timers.delete(slot, event(7));
        }
    }
    assert_eq!(timers.queues[0].buckets.len(), 2 * live);
}

#[test]
fn very_many_timers_of_one_time_are_sorted_in_slices_and_fire_in_the_order_set() {
    let (mut timers, mut random) = (Timers::default(), fastrand::Rng::with_seed(1));
    let mut slots = Vec::from_iter((0..5 * SLICE).map(Slot::new));
    slots.iter().for_each(|slot| timers.set(*slot, event(7)));
    random.shuffle(&mut slots);
    for slot in &slots {
        timers.delete(*slot, event(7));
        timers.set(*slot, event(7));
    }
    assert!(timers.poll_due(TimeDomain::Event, Timestamp::MAX).is_pending());
    assert_eq!(timers.queues[0].buckets.len(), 4 * SLICE);

    // Keys that have been sorted and keys that have not get an earlier timer, and a later one.
    let (early, late) = ([0, 5 * SLICE - 1].map(Slot::new), event(7).tagged(1));
    early.iter().for_each(|slot| [event(3), late].into_iter().for_each(|it| timers.set(*slot, it)));
    let expected = early.map(|slot| (slot, event(3))).into_iter();
    let expected = expected.chain(slots.iter().map(|slot| (*slot, event(7))));
    for expected in expected.chain(early.map(|slot| (slot, late))) {
        let due = timers.next_due(TimeDomain::Event, Timestamp::MAX).unwrap();
        assert_eq!((due.slot, due.timer), expected);
        timers.take(due);
    }
    assert!(timers.next_due(TimeDomain::Event, Timestamp::MAX).is_none());
}
