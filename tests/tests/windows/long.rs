//! Sliding windows of which very many overlap.

use std::cell::Cell;
use std::rc::Rc;

use postroom::testing::Harness;
use postroom::{BoxError, Sliding};
use postroom_tests::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The results of `count` records of one key, one in each millisecond, with restarts after some.
fn results<T: Clone + Serialize + DeserializeOwned + 'static>(
    (overlap, count): (u64, i64),
    restarts: &[i64],
    record: fn(i64) -> T,
    reduce: impl Fn(T, T) -> T + Clone + 'static,
) -> Result<Vec<T>, BoxError> {
    let mut harness = Harness::new(move |records| {
        let windows = records.key_by(|_| ()).window(Sliding::of(ms(overlap)).every(ms(1)));
        windows.reduce("windows", reduce.clone()).map(|it| it.value)
    })?;
    for time in 0..count {
        harness.record_at(record(time), at(time))?.watermark(at(time))?;
        if restarts.contains(&time) {
            harness.restart()?;
        }
    }
    Ok(harness.take_records())
}

#[test]
fn panes_are_merged_in_order_of_time() -> Result<(), BoxError> {
    let lists = results((50, 200), &[], |time| vec![time], |a, b| [a, b].concat())?;
    assert_eq!(lists, Vec::from_iter((0..200).map(|last| Vec::from_iter(0.max(last - 49)..=last))));
    Ok(())
}

#[test]
fn a_restore_does_not_change_how_floats_are_rounded() -> Result<(), BoxError> {
    let sums =
        |restarts| results((50, 200), restarts, |time| 1.0 / (time + 3) as f64, |a, b| a + b);
    assert_eq!(sums(&[])?, sums(&[20, 63, 64, 111, 160])?);
    Ok(())
}

#[test]
fn a_result_takes_fewer_merges_at_an_overlap_of_1440_than_at_10() -> Result<(), BoxError> {
    let merges = |overlap| {
        let merges = Rc::new(Cell::new(0));
        let counter = Rc::clone(&merges);
        let count = move |a: i64, b| {
            counter.set(counter.get() + 1);
            a + b
        };
        let last = results((overlap, 5000), &[], |_| 1, count)?.pop();
        assert_eq!(last, Some(overlap.cast_signed()));
        Ok::<_, BoxError>(merges.get())
    };
    assert!(merges(1440)? < merges(10)?);
    Ok(())
}
