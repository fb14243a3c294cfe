//! Finding a record that fails a task, and getting past it.

use postroom::{Checkpoints, EventTime, IterSource, Job, MemoryStore, Route, Stream, Timer};
use postroom_io::CsvSource;
use postroom_tests::*;

fn refuse(poison: i64) -> impl FnMut(i64) -> Result<(), postroom::BoxError> {
    move |n| if n == poison { Fault::Panic.strike() } else { Ok(()) }
}

#[test]
fn a_failure_says_where_its_record_is_and_a_restart_can_skip_it() {
    let (dir, store) = (tempfile::tempdir().unwrap(), MemoryStore::new());
    let path = dir.path().join("in.csv");
    std::fs::write(&path, "n\n1\n\n2\n13\n4\n").unwrap();
    let run = |skips: &[u64]| {
        let rows =
            Stream::from_source(CsvSource::<(i64,)>::open(&path).unwrap(), EventTime::given());
        let pipeline =
            rows.skipping(skips.iter().copied()).map(|row| row.0).for_each("out", refuse(13));
        pipeline.checkpoints(Checkpoints::in_store(store.clone())).build().unwrap().run()
    };
    let error = run(&[]).unwrap_err();
    assert_says(
        &error,
        &format!(
            "it was handling record 3 of `source` in task `task` ({}, line 5)",
            path.display()
        ),
    );
    let report = run(&[error.record().unwrap().number]).unwrap();
    assert_eq!((report.records(), report.bad_records()), (4, 1));
}

#[test]
fn a_record_that_had_to_wait_keeps_its_place() {
    // With this many keys, records wait to have their state fetched together.
    let numbers = Stream::from_source(IterSource::new(0..300_000), EventTime::given());
    let sums = numbers.key_by(|n| *n).process("sums", Sum).for_each("out", refuse(250_003));
    assert_eq!(sums.build().unwrap().run().unwrap_err().record().unwrap().number, 250_004);
}

#[test]
fn a_record_whose_time_cannot_be_taken_has_a_place_and_a_source_that_fails_blames_none() {
    let run = |unreadable: i64, timeless: i64, skips: &[u64]| {
        let checked = |poison| move |n: &i64| refuse(poison)(*n).unwrap();
        let source = IterSource::new((0..9).inspect(checked(unreadable)));
        let time = EventTime::of(move |n: &i64| {
            checked(timeless)(n);
            at(*n)
        });
        let numbers = Stream::from_source(source, time).skipping(skips.iter().copied());
        numbers.for_each("out", |_| Ok(())).build().unwrap().run()
    };
    assert_eq!(run(5, -1, &[]).unwrap_err().record(), None);
    assert_eq!(run(-1, 5, &[]).unwrap_err().record().unwrap().number, 6);
    assert_eq!(run(-1, 5, &[6]).unwrap().bad_records(), 1);
}

#[test]
fn a_failure_in_a_timer_blames_no_record() {
    let numbers = Stream::from_source(IterSource::new(0..9), EventTime::of(|n: &i64| at(*n)));
    let alarms = numbers.key_by(|n| *n).process("alarms", Alarms(Timer::event));
    assert_eq!(
        alarms.for_each("out", refuse(3)).build().unwrap().run().unwrap_err().record(),
        None
    );
}

#[test]
fn a_record_is_traced_back_across_an_exchange() {
    let mut job = Job::new("poisoned");
    let numbers = job.exchange("read", "write", Route::round_robin());
    job.tasks("write", 2, move |task| Ok(task.input(numbers).for_each("out", refuse(1700))));
    job.tasks("read", 2, move |task| {
        let first = task.share().index() as i64 * 1000;
        Ok(Stream::from_source(IterSource::new(first..first + 1000), EventTime::given())
            .send_to(task.output(numbers)))
    });
    assert_says(
        &job.run().unwrap_err(),
        "it was handling record 701 of `source` in task `read[1]`",
    );
}

#[test]
fn only_a_source_can_skip() {
    let late =
        Stream::from_source(IterSource::new(0..1), EventTime::given()).map(|n| n).skipping([1]);
    assert_says(
        &late.for_each("out", refuse(0)).build().unwrap_err(),
        "straight after `from_source`",
    );
}
