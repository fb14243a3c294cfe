//! One key with more waiting records than an overflow holds, or than a user's timers may chain.

use postroom::Either;
use postroom_tests::*;

use crate::kinds::{Kind, Output};

/// Each left record has a millisecond of its own, and they come latest first. One right record is before them all.
fn run(kind: Kind, records: usize, memory: Option<usize>) -> Vec<Output> {
    let mut harness = kind.open().unwrap();
    memory.into_iter().for_each(|bytes| _ = harness.state_memory(bytes).unwrap());
    harness.record_at(Either::Right((0, 1)), at(-1)).unwrap();
    for id in (0..records).rev() {
        harness.record_at(Either::Left((0, id)), at(id as i64)).unwrap();
    }
    if memory.is_some() {
        harness.watermark(at(100)).unwrap().restart().unwrap();
    }
    harness.finish().unwrap().take_records()
}

fn each_left(records: usize, right: Option<(u8, usize)>) -> Vec<Output> {
    (0..records).map(|id| Either::Left((Some((0, id)), right))).collect()
}

#[test]
fn the_final_watermark_releases_them_all_in_order() {
    let many = effort(7000, 70_000);
    assert!(run(Kind::Table { valid_for: None }, many, None) == each_left(many, Some((0, 1))));
    let outer = Kind::Interval { left: true, right: false, lower: 0, upper: 1_000_000 };
    assert!(run(outer, many, None) == each_left(many, None));
}

#[test]
fn they_come_back_from_the_disk() {
    assert_eq!(run(Kind::Pattern { within: 5 }, 1000, Some(0)), each_left(1000, None));
}

#[test]
fn one_record_matches_pages_of_others_once_each() {
    let mut harness =
        Kind::Interval { left: true, right: true, lower: 0, upper: 9 }.open().unwrap();
    for id in 0..1000 {
        harness.record_at(Either::Left((0, id)), at(0)).unwrap();
    }
    harness.state_memory(0).unwrap().record_at(Either::Right((0, 1)), at(5)).unwrap();
    let outputs = harness.restart().unwrap().finish().unwrap().take_records();
    assert_eq!(outputs, each_left(1000, Some((0, 1))));
}
