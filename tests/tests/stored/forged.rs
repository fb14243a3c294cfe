//! Snapshots that pass their checksums, but that postroom cannot have written.

use std::task::Poll;

use postroom::host::DriverBuilder;
use postroom::{Boxed, Stream, TaskError};
use postroom_tests::*;
use serde_json::Value;

/// The magic bytes and the format.
const START: usize = 8 + 4;

fn sums() -> DriverBuilder<i64, Boxed<i64, i64>> {
    Stream::pushed().key_by(|n| *n).process("sum", Sum).boxed().driver().checkpointed()
}

/// Restores key 1 with these timers, once `change` has had the operator's part of the manifest.
fn restore(timers: &[[u8; 4]], change: impl FnOnce(&mut Value)) -> Result<(), TaskError> {
    let mut driver = sums().open().unwrap();
    driver.push(record(1)).unwrap();
    let Poll::Ready(sound) = driver.snapshot().unwrap() else { panic!("it is held up") };
    let sound = sound.into_bytes();

    // In MessagePack, `[key, window, value, ` and then the timers.
    let data =
        [&b"\x94\xc4\x01\x01\xc0\xc4\x01\x01"[..], &rmp_serde::to_vec(timers).unwrap()].concat();
    let mut manifest: Value = rmp_serde::from_slice(&sound[START + 8..]).unwrap();
    let block = &mut manifest["operators"][0]["states"][0]["blocks"][0];
    (block["length"], block["crc32"]) = (data.len().into(), crc32fast::hash(&data).into());
    change(&mut manifest["operators"][0]);

    let body = rmp_serde::to_vec(&manifest).unwrap();
    let mut bytes = [&sound[..START], &(body.len() as u64).to_le_bytes(), &body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    sums().restore([bytes, data].concat()).open().map(drop)
}

#[test]
fn timers_that_the_format_rules_out_are_refused() {
    // A timer is its kind, time, tag and order. Kind 2 is the value's expiry.
    restore(&[[0, 9, 7, 1], [1, 9, 7, 2], [2, 9, 0, 3]], |_| ()).unwrap();
    let cases: [(&[_], _); 4] = [
        (&[[2, 9, 7, 1]], "expiry is tagged or repeated"),
        (&[[2, 9, 0, 1], [2, 8, 0, 2]], "expiry is tagged or repeated"),
        (&[[3, 9, 0, 1]], "of no known kind"),
        (&[[0, 9, 0, 0]], "order is out of range"),
    ];
    for (timers, problem) in cases {
        assert_says(&restore(timers, |_| ()).unwrap_err(), problem);
    }
}

#[test]
fn counts_that_would_overflow_are_refused() {
    for count in ["records_read", "late_records", "bad_records", "records_ahead"] {
        let with = |n: u64| restore(&[], |operator| operator["progress"][count] = n.into());
        with((1 << 63) - 1).unwrap();
        for n in [1 << 63, u64::MAX] {
            assert_says(&with(n).unwrap_err(), "is damaged: it counts more records");
        }
    }
}

#[test]
fn a_key_that_is_saved_twice_is_refused() {
    let twice = restore(&[], |operator| {
        let blocks = operator["states"][0]["blocks"].as_array_mut().unwrap();
        blocks.push(blocks[0].clone());
    });
    assert_says(&twice.unwrap_err(), "two saved keys");
}
