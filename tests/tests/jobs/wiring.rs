//! Jobs that are refused.

use std::num::NonZeroU16;

use postroom::{
    AsyncCalls, BoxError, Checkpoints, EventTime, Exchange, IterSource, Job, JobError, MemoryStore,
    Pipeline, Restarts, Route, Stream,
};
use postroom_tests::*;

use crate::support::*;

fn source() -> Stream<i64> {
    Stream::from_source(IterSource::new(0..100), EventTime::given()).boxed()
}

fn end(stream: Stream<i64>) -> Result<Pipeline, BoxError> {
    Ok(stream.for_each("out", |_| Ok(())).boxed())
}

/// Has `a` send to `b`, whose tasks are left to `finish`.
#[track_caller]
fn assert_refused(mistake: &str, finish: impl FnOnce(&mut Job, Exchange<i64>)) {
    let mut job = Job::new("wrong");
    let numbers = job.exchange("a", "b", Route::round_robin());
    job.tasks("a", 1, move |task| Ok(source().send_to(task.output(numbers))));
    finish(&mut job, numbers);
    assert_says(&run(job).unwrap_err(), mistake);
}

fn take(job: &mut Job, numbers: Exchange<i64>, tasks: usize) -> &mut Job {
    job.tasks("b", tasks, move |task| end(task.input(numbers).boxed()))
}

#[test]
fn a_cycle_is_refused() {
    assert_refused("the cycle `b -> c`, `c -> b`", |job, numbers| {
        take(job, numbers, 1).tasks("c", 1, |_| end(source()));
        job.exchange("b", "c", Route::<i64>::forward());
        job.exchange("c", "b", Route::<i64>::forward());
    });
}

#[test]
fn a_refusal_can_be_told_by_its_type() {
    let mut job = Job::new("wrong");
    job.tasks("a", 1, |_| end(source())).tasks("b", 1, |_| end(source()));
    let error = run(job).unwrap_err();
    let cause = error.cause().downcast_ref();
    assert!(matches!(cause, Some(JobError::DuplicateOperator(..))), "{error}");
    let error = run(Job::new("empty")).unwrap_err();
    assert!(matches!(error.cause().downcast_ref(), Some(JobError::NoTasks)), "{error}");
}

#[test]
fn a_loose_end_is_refused() {
    assert_refused("`a -> b` has a loose end; add tasks named `b`", |_, _| {});
    assert_refused("its end of the exchange `a -> b` is loose", |job, numbers| {
        job.tasks("b", 1, move |task| {
            drop(task.input(numbers));
            end(source().named("other"))
        });
    });
    assert_refused("an end of an exchange twice", |job, numbers| {
        job.tasks("b", 1, move |task| end(task.input(numbers).union(task.input(numbers)).boxed()));
    });
}

#[test]
fn a_name_used_twice_is_refused() {
    assert_refused("two groups of tasks are named `b`", |job, it| {
        _ = take(take(job, it, 1), it, 1)
    });
    assert_refused("`source` is used in both `a` and `b`", |job, numbers| {
        job.tasks("b", 1, move |task| end(task.input(numbers).union(source()).boxed()));
    });
}

#[test]
fn numbers_of_tasks_that_cannot_work_are_refused() {
    assert_refused("`b` has 0 tasks", |job, numbers| _ = take(job, numbers, 0));
    assert_refused(
        "`b` has 3 tasks, but needs from 1 to as many as there are key groups, which is 2",
        |job, numbers| {
            take(job, numbers, 3).key_groups(NonZeroU16::new(2).unwrap());
        },
    );
    assert_refused("`a -> b #2` is forward, but its groups differ in size", |job, numbers| {
        take(job, numbers, 2).exchange("a", "b", Route::<i64>::forward());
    });
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_refused("nothing to restart from", |job, it| {
        _ = take(job, it, 1).restarts(Restarts::up_to(1))
    });
    assert_refused("use `Job::checkpoints`", |job, numbers| {
        job.tasks("b", 1, move |task| {
            Ok(end(task.input(numbers).boxed())?
                .checkpoints(Checkpoints::in_store(MemoryStore::new())))
        });
    });
    assert_refused("put an exchange between the two", |job, numbers| {
        job.tasks("b", 2, move |task| {
            let called = task.input(numbers).map_async("calls", AsyncCalls::ordered(1), |n| {
                std::future::ready(Ok::<_, BoxError>(*n))
            });
            end(called.key_by(|n| *n).process("sums", Sum).boxed())
        });
    });
}
