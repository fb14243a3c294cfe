//! An operator with very many keys handles records in small batches, which must not show.

use postroom::{BoxError, Context, KeyState, KeyedOperator};
use postroom_tests::{Rig, Setup, answer, barrier, record, watermark};

/// Enough keys for the operator to gather records.
const KEYS: i64 = 210_000;

/// Counts each key's records, and from a key's second on emits `key * 1000 + count`.
struct Count;

impl KeyedOperator for Count {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = i64;

    fn on_record(
        &mut self,
        key: i64,
        count: &mut KeyState<'_, i64, i64>,
        cx: &mut Context<'_, i64>,
    ) -> Result<(), BoxError> {
        let count = count.or_default();
        *count += 1;
        if *count > 1 {
            cx.emit(key * 1000 + *count);
        }
        if key < 0 { Err("a negative key".into()) } else { Ok(()) }
    }
}

fn counting(setup: Setup) -> Rig {
    setup.capacity(KEYS as usize).build(|keys| keys.key_by(|key| *key).process("count", Count))
}

fn filled() -> Rig {
    let mut rig = counting(Setup::default().snapshots());
    rig.send(0, (0..KEYS).map(record)).run();
    rig
}

#[test]
fn records_keep_their_order_among_watermarks_and_wait_for_no_batch() {
    let mut rig = filled();
    rig.send(0, [record(1), record(1), watermark(5), record(2)]).run();
    assert_eq!(rig.outputs(), [record(1002), record(1003), watermark(5), record(2002)]);
}

#[test]
fn an_ordered_query_sees_the_records_before_it_under_backpressure() {
    let mut rig = filled();
    let count = rig.inputs[0].ordered_keyed(&rig.handle.keyed::<Count>("count").unwrap());
    rig.out.gate.allow(1);
    rig.send(0, [7; 5].map(record));
    let reply = count.query(7, |count| count.copied());
    rig.run().out.gate.open();
    rig.run();
    assert_eq!(answer(reply), Some(6));
}

#[test]
fn a_snapshot_holds_exactly_the_records_before_its_barrier() {
    let mut rig = filled();
    rig.send(0, [record(7), record(7), barrier(1), record(7)]).run();
    let mut restored = counting(Setup::default().restore(rig.snapshot()));
    restored.send(0, [record(7), record(KEYS - 1)]).run();
    assert_eq!(restored.outputs(), [7004, (KEYS - 1) * 1000 + 2].map(record));
}

#[test]
fn no_record_runs_after_a_failure() {
    let mut rig = filled();
    let error = rig.send(0, [1, -1, 2, 3].map(record)).error();
    assert_eq!((error.operator(), error.dropped()), (Some("count"), 2));
    assert_eq!(rig.records(), [1002]);
}
