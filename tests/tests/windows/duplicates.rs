//! Deduplication, against a model that forgets nothing.

use postroom::testing::Harness;
use postroom_tests::*;

const WITHIN: i64 = 10;

/// Records are a key and their time.
fn once() -> Harness<(u8, i64), (u8, i64)> {
    Harness::new(|all: postroom::Stream<(u8, i64), _>| {
        all.key_by(|it| it.0).deduplicate("once", ms(WITHIN as u64))
    })
    .unwrap()
}

#[test]
fn it_passes_what_a_perfect_memory_would_unless_a_record_is_late_and_its_state_stays_small() {
    let (mut harness, mut passed, mut late, mut sizes) =
        (once(), Vec::<(u8, i64)>::new(), 0, Vec::new());
    for step in 0..3000_i64 {
        // Up to 18 behind, with the watermark 5 behind.
        let (key, time, watermark) =
            ((step * 7 % 5 + step / 100 * 5) as u8, step - step * step % 19, step - 5);
        harness.watermark(at(watermark)).unwrap().record_at((key, time), at(time)).unwrap();
        let is_new = passed.iter().all(|it| it.0 != key || (it.1 - time).abs() > WITHIN);
        let is_late = time + WITHIN <= watermark;
        late += u32::from(is_new && is_late);
        passed.extend((is_new && !is_late).then_some((key, time)));
        if step % 500 == 499 {
            sizes.push(harness.restart().unwrap().snapshot().unwrap().into_bytes().len());
        }
    }
    assert_eq!(harness.take_records(), passed);
    assert!(late > 0 && passed.len() > 500, "{late}, {}", passed.len());
    assert!(sizes[5] < sizes[0] * 3 / 2, "{sizes:?}");
}

#[test]
fn a_record_with_no_timestamp_is_an_error() {
    assert_says(&once().record((0, 0)).map(drop).unwrap_err(), "has no timestamp");
}
