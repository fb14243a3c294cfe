//! Windows by count, against slices of each key's records.

use fastrand::Rng;
use postroom::aggregates::Combinable;
use postroom::testing::Harness;
use postroom::{ByCount, Counted, Element, State, TaskError};
use postroom_tests::*;

use crate::support::*;

pub(crate) fn counted(
    windows: ByCount,
) -> Result<Harness<Event, Counted<u8, Vec<u32>>>, TaskError> {
    Harness::new(move |events: Events| events.key_by(key).window(windows).aggregate("ids", ids()))
}

#[test]
fn each_result_is_a_keys_last_records_and_the_end_gives_the_rest() {
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let (size, slide) = (seed as usize % 7 + 1, rng.usize(1..8));
        let mut harness = counted(ByCount::of(size as u64).every(slide as u64)).unwrap();
        let mut seen = [const { Vec::new() }; 3];
        // The window that ends with a key's record of this number, as far as it has come.
        let window = |key: u8, ids: &[u32], end: usize| {
            let ids = ids.get(end.saturating_sub(size)..).filter(|it| !it.is_empty())?;
            Some(Counted::new(key, ids.len() as u64, ids.to_vec()))
        };
        for id in 0..60 {
            disturb(&mut harness, seed, id, &mut rng);
            let key = rng.u8(..3);
            let ids = &mut seen[usize::from(key)];
            ids.push(id);
            let expected = window(key, ids, ids.len()).filter(|_| ids.len() % slide == 0);
            harness.record(Event { key, id, ..event(0) }).unwrap();
            assert_eq!(harness.take_records(), Vec::from_iter(expected), "seed {seed}");
        }
        let mut rest = harness.finish().unwrap().take_records();
        rest.sort_by_key(|it| it.key);
        let unfinished = (0..).zip(&seen).filter(|(_, ids)| ids.len() % slide > 0);
        let expected =
            unfinished.filter_map(|(key, ids)| window(key, ids, ids.len().next_multiple_of(slide)));
        assert_eq!(rest, Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn a_complete_window_is_forgotten_and_an_incomplete_one_is_not_late() {
    let mut harness = counted(ByCount::of(2)).unwrap();
    harness.record_at(event(0), at(1)).unwrap().record_at(event(0), at(2)).unwrap();
    assert_eq!(saved_keys(&mut harness), 0);
    harness.record_at(event(0), at(3)).unwrap().watermark(at(9)).unwrap().finish().unwrap();
    let stamps = harness.take_outputs().into_iter().filter_map(|output| match output {
        Element::Record(result, timestamp) => Some((result.records, timestamp?)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(stamps), [(2, at(2)), (1, at(10))]);
}

#[test]
fn the_accumulators_of_all_parts_are_migrated() {
    let windows = ByCount::of(3).every(1);
    let mut old = counted(windows).unwrap();
    old.record(Event { id: 1, ..event(0) }).unwrap().record(Event { id: 2, ..event(0) }).unwrap();
    let mut new = Harness::new(move |events: Events| {
        let tenfold = |ids: Vec<u32>| ids.iter().map(|id| id * 10).collect();
        let schema = move || <Vec<u32>>::schema().version(2).migrate(<Vec<u32>>::schema(), tenfold);
        events.key_by(key).window(windows).aggregate("ids", ids().with_schema(schema))
    })
    .unwrap();
    new.restore(old.snapshot().unwrap().into_bytes()).unwrap().record(event(0)).unwrap();
    assert_eq!(new.take_records(), [Counted::new(0, 3, vec![10, 20, 0])]);
}
