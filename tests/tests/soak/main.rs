//! A job that runs for a simulated month must end up holding no more than it did once it was warm.
//!
//! It has a process to itself, since it measures the whole of it.

#![cfg(target_os = "linux")]

mod billing;
mod figures;
mod world;

use std::sync::Arc;
use std::time::Duration;

use billing::Shared;
use figures::Samples;
use postroom::{JobHandle, ManualClock};
use postroom_tests::{PATIENCE, ms};
use world::{STEP, STEPS_A_DAY, World};

/// Out of step with rotation, so that a failure meets each phase of it.
const STEPS_BETWEEN_FAILURES: u64 = 11;

/// Waits for the job's threads, and lets the moments pass that they may be waiting for.
fn wait_until(job: &JobHandle, clock: &ManualClock, what: &str, mut is_so: impl FnMut() -> bool) {
    for _ in 0..PATIENCE.as_millis() {
        if is_so() {
            return;
        }
        let ended = job.exit().wait_timeout(ms(1));
        assert!(ended.is_err(), "the job has ended: {ended:?}");
        clock.advance(ms(50));
    }
    panic!("the job never {what}:\n{}", job.status());
}

fn soak(days: u64, has_failures: bool) {
    let (mut world, clock, shared) = (World::new(), ManualClock::new(), Arc::<Shared>::default());
    let (steps, mut failures) = (days * STEPS_A_DAY, 0);
    let mut samples = Samples::with_capacity(steps as usize);
    clock.set(world::time_of(0));
    let job = billing::start(world.root(), &clock, &shared);
    for step in 0..steps {
        // After a failure in the last step, the job could be finished before it had read that again.
        if has_failures && (step + 1).is_multiple_of(STEPS_BETWEEN_FAILURES) && step + 1 < steps {
            shared.fail_once();
            failures += 1;
        }
        world.write(step);
        clock.advance((world::time_of(step) + STEP).duration_since(clock.now()));
        wait_until(&job, &clock, "read its input", || shared.has_read(step));
        wait_until(&job, &clock, "restarted", || job.status().run == failures);
        let mut checkpoint = job.checkpoint();
        wait_until(&job, &clock, "took a checkpoint", || {
            match checkpoint.clone().wait_timeout(Duration::ZERO) {
                Ok(_) => return true,
                Err(_) if checkpoint.is_ready() => checkpoint = job.checkpoint(),
                Err(_) => {}
            }
            false
        });
        world.take_old_bills(step);
        samples.take(world.root(), &job.status());
    }
    job.finish();
    let report = job.join().unwrap();
    println!("{days} days, {} records, {failures} restarts", report.records());
    world.check_bills();
    samples.check_level();
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn memory_files_threads_and_stored_bytes_level_off() {
    let days = std::env::var("POSTROOM_SOAK_DAYS").map_or(2, |days| days.parse().unwrap());
    soak(days, true);
    // A restart frees what a run has leaked, so one run has none.
    soak(days, false);
}
