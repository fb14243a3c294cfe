//! Receipts for pushed records.

use postroom::ReplyError;
use postroom_tests::*;

use crate::job::{FULL, Job};

#[test]
fn a_receipt_comes_with_the_first_durable_checkpoint_that_covers_its_record() {
    let job = Job::default();
    let mut rig = job.start(|it| it);
    let before = rig.inputs[0].send_tracked(1).unwrap();
    job.hang(&mut rig, |rig| rig.handle.checkpoint());
    let after = block_on(rig.inputs[0].send_tracked_async(2)).unwrap();
    rig.run();
    assert!(!before.is_ready());

    job.disk.release();
    assert_eq!(rig.wait(before), Ok(id(1)));
    rig.run().handle.suspend();
    assert!(!after.is_ready());
    assert_eq!(rig.wait(after), Ok(id(2)));
    assert_eq!(job.restored(), [1, 2]);
}

#[test]
fn neither_a_failed_checkpoint_nor_a_savepoint_answers_a_receipt() {
    let job = Job::default();
    let mut rig = job.start(|it| it.tolerate_failures(1));
    let receipt = rig.inputs[0].send_tracked(1).unwrap();
    job.disk.set_trap(Trap::new("write", ".data", FULL));
    rig.checkpoint().unwrap_err();
    rig.wait(rig.handle.savepoint("aside")).unwrap();
    assert!(!receipt.is_ready());
    rig.checkpoint().unwrap();
    assert_eq!(answer(receipt), id(3));
}

#[test]
fn a_receipt_that_is_held_outlasts_thousands_that_are_dropped() {
    let mut rig = Setup::default().checkpoints(Job::default().checkpoints()).build(|s| s);
    let held = rig.inputs[0].send_tracked(0).unwrap();
    (1..5000).for_each(|n| drop(rig.inputs[0].send_tracked(n)));
    rig.checkpoint().unwrap();
    assert_eq!(answer(held), id(1));
}

#[test]
fn a_receipt_fails_if_no_checkpoint_will_cover_its_record() {
    let mut rig = Job::default().start(|it| it);
    let read = rig.inputs[0].send_tracked(1).unwrap();
    let unread = rig.run().inputs[0].send_tracked(2).unwrap();
    rig.handle.cancel();
    assert_eq!(
        [read, unread].map(|it| rig.wait(it).unwrap_err()),
        [const { ReplyError::Dropped }; 2]
    );

    let mut rig = Setup::default().build(|s| s);
    let receipt = rig.inputs[0].send_tracked(1).unwrap();
    assert_says(&rig.wait(receipt).unwrap_err(), "build it with `checkpoints`");
}
