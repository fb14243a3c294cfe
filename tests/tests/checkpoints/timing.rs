//! When checkpoints start, expire and are deleted.

use postroom::{Barrier, Outcome, Schedule};
use postroom_tests::*;

use crate::job::{FULL, Job, files_of, seen};

/// Checks that a periodic checkpoint starts in exactly `millis`, and keeps it hanging.
#[track_caller]
fn assert_starts_in(millis: u64, job: &Job, rig: &mut Rig) {
    assert_eq!(rig.run().clock.until_next_timer(), Some(ms(millis)));
    job.hang(rig, |rig| rig.clock.advance(ms(millis)));
}

/// Lets a hanging checkpoint complete after `millis`.
#[track_caller]
fn complete_in(millis: u64, job: &Job, rig: &mut Rig) {
    rig.clock.advance(ms(millis));
    rig.run();
    job.disk.release();
    rig.until(|_| !job.notices().is_empty());
}

#[test]
fn a_periodic_checkpoint_starts_an_interval_after_the_last_one_started() {
    let job = Job::default();
    let mut rig = job.start(|it| it.every(ms(100)));
    assert_starts_in(100, &job, rig.send(0, [record(1)]));
    complete_in(30, &job, &mut rig);
    assert_starts_in(70, &job, rig.send(0, [record(2)]));
    complete_in(0, &job, &mut rig);
    assert_eq!(job.restored(), [1, 2]);
}

#[test]
fn by_default_a_change_is_checkpointed_within_a_second_and_a_quiet_task_rests() {
    let job = Job::default();
    let mut rig = job.start(|it| it);
    let receipt = rig.inputs[0].send_tracked(1).unwrap();
    assert_starts_in(1000, &job, &mut rig);
    complete_in(0, &job, &mut rig);
    assert_eq!(answer(receipt), id(1));

    rig.clock.advance(ms(3_600_000));
    assert_eq!((rig.run().clock.until_next_timer(), job.files()), (None, files_of(&[1])));
    rig.send(0, [watermark(5)]).until(|_| job.notices() == ["complete 2"]);
}

#[test]
fn by_default_a_call_or_a_timer_is_a_change_and_a_query_is_not() {
    let job = Job::default();
    let mut rig = job.start(|it| it);
    seen(&mut rig);
    assert_eq!(rig.run().clock.until_next_timer(), None);
    let probe = rig.handle.operator::<Probe>("a").unwrap();
    let set = probe.call(|_, cx| cx.set_timer(Schedule::after(ms(5000)), 0).is_ok());
    assert_eq!(rig.wait(set), Ok(true));
    assert_starts_in(1000, &job, &mut rig);
    complete_in(0, &job, &mut rig);
    rig.clock.advance(ms(4000));
    rig.until(|_| job.notices() == ["complete 2"]);
}

#[test]
fn by_default_slow_checkpoints_leave_records_two_thirds_of_the_time() {
    let job = Job::default();
    let mut rig = job.start(|it| it.every(ms(100)));
    assert_starts_in(100, &job, &mut rig);
    complete_in(1000, &job, &mut rig);
    assert_starts_in(2000, &job, &mut rig);
    job.disk.release();
}

#[test]
fn a_checkpoint_that_outlasts_the_interval_is_followed_by_one_and_no_backlog() {
    let job = Job::default();
    let mut rig = job.start(|it| it.every(ms(100)).min_pause(ms(0)));
    assert_starts_in(100, &job, &mut rig);
    rig.clock.advance(ms(1000));
    assert_eq!(rig.run().outputs(), [barrier(1)]);
    job.disk.release();
    rig.until(|_| job.notices() == ["complete 2"]);
    assert_starts_in(100, &job, &mut rig);
    job.disk.release();
}

#[test]
fn the_minimum_pause_delays_periodic_checkpoints_but_not_requested_ones() {
    let job = Job::default();
    let mut rig = job.start(|it| it.every(ms(100)).min_pause(ms(500)));
    assert_starts_in(100, &job, &mut rig);
    complete_in(30, &job, &mut rig);
    assert_eq!(rig.checkpoint(), Ok(2));
    assert_starts_in(500, &job, &mut rig);
    job.disk.release();
}

#[test]
fn records_flow_between_checkpoints_with_no_interval_at_all() {
    let job = Job::default();
    let mut rig = job.start(|it| it.every(ms(0)));
    rig.send(0, [record(1)]).until(|rig| rig.records() == [1]).handle.finish();
    assert_eq!(rig.end().unwrap().outcome(), Outcome::Finished);
}

#[test]
fn a_request_is_answered_once_its_checkpoint_is_durable_and_later_ones_share_the_next() {
    let job = Job::default();
    let mut rig = job.start(|it| it);
    let first = job.hang(rig.send(0, [record(1)]), |rig| rig.handle.checkpoint());
    let [second, third] = [(); 2].map(|()| rig.handle.checkpoint());
    assert_eq!(rig.send(0, [record(2)]).run().outputs(), [record(1), barrier(1), record(2)]);
    assert!(!first.is_ready() && job.notices().is_empty());

    job.disk.release();
    assert_eq!([first, second, third].map(|it| rig.wait(it).unwrap()), [1, 2, 2].map(id));
    assert_eq!(job.notices(), ["complete 1", "complete 2"]);
    assert_eq!(job.restored(), [1, 2]);
}

#[test]
fn waiting_requests_are_bounded() {
    let job = Job::default();
    let mut rig = job.start(|it| it);
    job.hang(&mut rig, |rig| rig.handle.checkpoint());
    (0..1024).for_each(|_| drop(rig.handle.checkpoint()));
    assert_says(&rig.checkpoint().unwrap_err(), "too many checkpoints");
    job.disk.release();
}

#[test]
fn a_task_is_led_by_its_own_coordinator_or_by_a_host_but_not_both() {
    let mut hosted = Setup::default().snapshots().build(|s| s);
    assert_says(&hosted.checkpoint().unwrap_err(), "build it with `checkpoints`");
    let mut own = Job::default().start(|it| it);
    own.handle.barrier(Barrier::new(id(1)));
    assert_says(&own.error(), "use `Handle::checkpoint`");
}

#[test]
fn a_checkpoint_that_expires_in_the_store_is_aborted_and_never_published() {
    let job = Job::default();
    let mut rig = job.start(|it| it.timeout(ms(60_000)).tolerate_failures(1).retain(9));
    let reply = job.hang(&mut rig, |rig| rig.handle.checkpoint());
    rig.clock.advance(ms(59_999));
    rig.run();
    assert!(!reply.is_ready());
    assert_says(&rig.pass(1).wait(reply).unwrap_err(), "not written within 60s");

    job.disk.release();
    assert_eq!(rig.checkpoint(), Ok(2));
    assert_eq!(job.notices(), ["aborted 1", "complete 2"]);
    assert_eq!(job.files(), files_of(&[2]));
}

#[test]
fn a_stuck_barrier_expires_naming_its_operator_and_lets_input_go_on() {
    let (job, gate) = (Job::default(), Gate::shut());
    let stuck = Probe::new("b", &Log::default()).waits("before_barrier", &gate);
    let mut rig = Setup::default()
        .checkpoints(job.checkpoints().timeout(ms(60_000)).tolerate_failures(1))
        .build(|s| s.process("a", Probe::new("a", &job.log)).process("b", stuck));
    let reply = rig.handle.checkpoint();
    rig.until(|_| !job.log.take_with("before_barrier").is_empty());
    assert_eq!(rig.send(0, [record(1)]).run().records(), [0; 0]);

    rig.clock.advance(ms(60_000));
    assert_says(&rig.wait(reply).unwrap_err(), "checkpoint 1 did not get past `b`");
    assert_eq!(rig.run().records(), [1]);
    gate.open();
    assert_eq!(rig.checkpoint(), Ok(2));
    assert_eq!(job.notices(), ["aborted 1", "complete 2"]);
}

#[test]
fn the_task_fails_only_when_more_checkpoints_fail_in_a_row_than_are_tolerated() {
    let job = Job::default();
    let mut rig = job.start(|it| it.tolerate_failures(2));
    for (number, fails) in (1..).zip([true, true, false, true, true, true]) {
        job.disk.set_trap(fails.then_some(Trap::new("write", ".data", FULL)));
        assert_eq!(rig.send(0, [record(number)]).checkpoint().is_err(), fails);
        let notice = if fails { "aborted" } else { "complete" };
        assert_eq!(job.notices(), [format!("{notice} {number}")]);
    }
    assert_says(&rig.error(), "checkpoint-0000000006.data");
    assert_eq!(job.restored(), [1, 2, 3]);
}

#[test]
fn only_the_newest_checkpoints_are_kept() {
    for (retained, kept) in [(0, &[5][..]), (1, &[5]), (3, &[3, 4, 5])] {
        let job = Job::default();
        let mut rig = job.start(|it| it.retain(retained));
        (1..5).for_each(|number| assert_eq!(rig.checkpoint(), Ok(number)));
        rig.handle.finish();
        rig.end().unwrap();
        assert_eq!(job.files(), files_of(kept));
        assert_eq!(job.disk.files(crate::job::DIR).len(), 2 * kept.len() + 2);
    }
}

#[test]
fn a_checkpoint_that_could_not_be_deleted_stays_whole_and_goes_later() {
    let job = Job::saved();
    let mut rig = job.start(|it| it);
    job.disk.set_trap(Trap::new("remove", ".manifest", FULL));
    rig.handle.suspend();
    rig.end().unwrap();
    assert_eq!(job.files(), files_of(&[1, 2]));

    let mut rig = job.start(|it| it);
    rig.handle.suspend();
    rig.end().unwrap();
    assert_eq!(job.files(), files_of(&[3]));
}
