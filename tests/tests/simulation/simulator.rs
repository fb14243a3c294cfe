//! What the simulator catches, and that it repeats itself.

use std::process::Command;
use std::task::Poll;

use postroom::testing::{Fault, Scenario, Simulation};
use postroom::{BoxError, Context, EventTime, IterSource, Job, Operator, Route, Stream};
use postroom_tests::*;

fn job<O: Operator<In = i64, Out = i64>>(scenario: &Scenario<i64>, operator: fn() -> O) -> Job {
    let (mut job, sink) = (Job::new("job"), scenario.sink());
    let numbers = job.exchange("read", "sum", Route::by_key(|n: &i64| n % 5));
    job.tasks("read", 1, move |task| {
        let source = Stream::from_source(IterSource::new(0..100), EventTime::given());
        Ok(source.process("operator", operator()).send_to(task.output(numbers)))
    });
    job.tasks("sum", scenario.tasks(), move |task| {
        Ok(task.input(numbers).key_by(|n| n % 5).process("sums", Sum).sink("out", sink.clone()))
    });
    job
}

fn sound() -> Probe {
    Probe::new("probe", &Log::default())
}

/// Numbers its records, and does not save how far it has come.
struct Forgetful(i64);

impl Operator for Forgetful {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, _: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.0 += 1;
        cx.emit(self.0);
        Ok(())
    }
}

#[test]
fn state_outside_the_snapshot_is_caught_with_a_seed_to_replay() {
    let simulation = Simulation::new(|it| job(it, || Forgetful(0)));
    let error = simulation.check().unwrap_err();
    assert_says(&error, "the output differs from that with no fault");
    assert_says(&error, " extra, beginning with [");
    assert_says(&error, &format!("POSTROOM_SEED={}", error.seed().unwrap()));
    let mut replayed = simulation.run(error.seed().unwrap()).unwrap();
    assert_says(&error, &replayed.story.pop().unwrap());
}

#[test]
fn a_job_that_hangs_is_caught_with_its_status() {
    struct Deaf;
    impl Operator for Deaf {
        type In = i64;
        type Out = i64;

        fn on_record(&mut self, _: i64, _: &mut Context<i64>) -> Result<(), BoxError> {
            Ok(())
        }

        fn poll_ready(&mut self, _: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
            Poll::Pending
        }
    }
    let error = Simulation::new(|it| job(it, || Deaf)).check().unwrap_err();
    assert_says(&error, "before any fault, the job does not finish");
    assert_says(&error, "task `read`: running");
}

#[test]
fn a_barrier_that_never_passes_is_a_hang_though_its_timeout_would_hide_that() {
    let stuck = || sound().waits("before_barrier", &Gate::shut());
    let simulation = Simulation::new(|it| {
        // With no fault there is one task, and then the barrier passes.
        if it.tasks() == 1 { job(it, sound) } else { job(it, stuck) }
    });
    let errors = Vec::from_iter((0..10).filter_map(|seed| simulation.run(seed).err()));
    assert!(!errors.is_empty());
    errors.iter().for_each(|error| assert_says(error, "the job does not finish"));
}

#[test]
fn a_panic_outside_any_operator_comes_with_its_seed() {
    let simulation = Simulation::new(|it| match it.tasks() {
        4 => postroom_tests::Fault::Panic.strike().unwrap(),
        _ => job(it, sound),
    });
    let error = (0..10).find_map(|seed| simulation.run(seed).err()).unwrap();
    assert_says(&error, "boom");
    assert_says(&error, "POSTROOM_SEED=");
}

#[test]
fn a_check_with_no_seed_does_not_pass() {
    let simulation = Simulation::new(|it| job(it, || Forgetful(0))).seeds(3..3);
    assert!(simulation.check().is_err());
}

#[test]
fn a_failure_that_was_not_injected_is_reported_though_a_restart_would_hide_it() {
    let failing = || sound().fails("restore", postroom_tests::Fault::Error);
    assert_says(
        &Simulation::new(|it| job(it, failing)).check().unwrap_err(),
        "in `operator`: boom",
    );
}

#[test]
fn every_kind_of_fault_strikes_unless_it_is_left_out() {
    let story = |simulation: Simulation<i64>, seeds| {
        String::from_iter((0..seeds).flat_map(|seed| simulation.run(seed).unwrap().story))
    };
    let all = story(Simulation::new(|it| job(it, sound)), 30);
    let faults = "Crash Suspend TaskFailure SlowTask SlowStore FailingStore LostNotice StalledOutput ClockStep restart";
    faults.split(' ').for_each(|fault| assert!(all.contains(fault), "{fault}"));
    assert!(
        !story(Simulation::new(|it| job(it, sound)).without(Fault::Crash), effort(5, 30))
            .contains("Crash")
    );
}

#[test]
fn a_seed_gives_the_same_run_in_another_process() {
    let simulation = Simulation::new(|it| job(it, sound));
    let runs = format!("{:?}", Vec::from_iter((0..10).map(|seed| simulation.run(seed).unwrap())));
    if std::env::var_os("PRINT_RUNS").is_some() {
        return println!("{runs}");
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--nocapture", "a_seed_gives_the_same_run"]).env("PRINT_RUNS", "1");
    assert!(String::from_utf8(again.output().unwrap().stdout).unwrap().contains(&runs));
}
