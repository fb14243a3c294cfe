//! From a folder to partitions, in jobs of changing size.

use std::collections::BTreeMap;
use std::sync::mpsc::channel;
use std::time::Duration;

use postroom::{Checkpoints, EventTime, Job, MemoryStore, Route, Stream, Timestamp, Tumbling};
use postroom_io::{FileSink, JsonLinesSource};

use crate::partitions::Quick;
use crate::support::{Dir, lines};

const DAY: u64 = 24;

/// Each record is an hour. It counts those of each day, for three keys.
fn count_days(input: &Dir, output: &Dir, tasks: usize, store: &MemoryStore, follows: bool) -> Job {
    let (mut job, input, output) = (Job::new("days"), input.path(""), output.path(""));
    let hours = job.exchange("read", "count", Route::by_key(|it: &u64| it % 3));
    job.tasks("read", tasks, move |task| {
        let source = JsonLinesSource::<u64>::folder(&input)?;
        let time = EventTime::of(|it: &u64| Timestamp::from_millis(*it as i64 * 3_600_000));
        let source = if follows { source.follow() } else { source };
        Ok(Stream::from_source(source, time).send_to(task.output(hours)))
    });
    job.tasks("count", tasks, move |task| {
        let sink = FileSink::json_lines(&output).on(Quick::default());
        Ok(task
            .input(hours)
            .key_by(|it| it % 3)
            .window(Tumbling::of(Duration::from_secs(DAY * 3600)))
            .aggregate("days", postroom::aggregates::count())
            .map(|it| (it.window.start, it.value))
            .sink("out", sink.partition_by_date("day", "UTC", |it: &(Timestamp, _)| it.0)))
    });
    job.checkpoints(Checkpoints::in_store(store.clone()));
    job
}

fn whole_days(count: u64) -> BTreeMap<String, String> {
    let day =
        |it| (format!("day=1970-01-0{}", it + 1), format!("[{},8]\n", it * 86_400_000).repeat(3));
    (0..count).map(day).collect()
}

#[test]
fn scheduled_runs_of_any_size_close_each_day_as_soon_as_the_next_has_begun() {
    let (input, output, store) = (Dir::new(), Dir::new(), MemoryStore::new());
    for (day, tasks) in (0..).zip([4, 4, 2, 1, 3]) {
        for (name, first) in [("c", 0), ("b", 8), ("a", 16)] {
            input.put(&format!("{name}{day}"), lines((0..8).map(|it| day * DAY + first + it)));
        }
        let mut job = count_days(&input, &output, tasks, &store, day % 2 == 0);
        job.suspend_at_end();
        job.run().unwrap();
        assert_eq!(output.partitions(), whole_days(day));
    }
    count_days(&input, &output, 2, &store, false).run().unwrap();
    assert_eq!(output.partitions(), whole_days(5));
}

#[test]
fn partitions_in_progress_survive_a_crash_and_another_number_of_tasks() {
    let (input, output, store) = (Dir::new(), Dir::new(), MemoryStore::new());
    let copy = |tasks, follows| {
        let (mut job, (tell, told)) = (Job::new("copy"), channel());
        let (input, output) = (input.path(""), output.path(""));
        let numbers = job.exchange("read", "write", Route::round_robin());
        job.tasks("read", tasks, move |task| {
            let source = JsonLinesSource::<u64>::folder(&input)?;
            let source = if follows { source.follow() } else { source };
            Ok(Stream::from_source(source, EventTime::given()).send_to(task.output(numbers)))
        });
        job.tasks("write", tasks, move |task| {
            let (sink, tell) = (FileSink::json_lines(&output).on(Quick::default()), tell.clone());
            let numbers = task.input(numbers).inspect(move |_| _ = tell.send(()));
            Ok(numbers.sink("out", sink.partition_by("k", |it: &u64| it % 5)))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        (job.spawn().unwrap(), told)
    };
    for (round, tasks) in (0..).zip([4, 2, 2, 5, 1]) {
        input.put(&round.to_string(), lines(round * 100..(round + 1) * 100));
        let (job, told) = copy(tasks, true);
        told.recv_timeout(Duration::from_secs(60)).unwrap();
        job.checkpoint().wait().unwrap();
        job.cancel();
        job.join().unwrap();
    }
    copy(3, false).0.join().unwrap();

    assert_eq!((output.partitions().len(), output.files(true)), (5, vec![]));
    for (key, text) in (0..).zip(output.partitions().into_values()) {
        let mut numbers = Vec::from_iter(text.lines().map(|it| it.parse::<u64>().unwrap()));
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter((key..500).step_by(5)));
    }
}

#[test]
fn a_scheduled_run_leaves_half_a_row_for_the_next() {
    let (input, output, store) = (Dir::new(), Dir::new(), MemoryStore::new());
    for text in ["1\n2", "3\n"] {
        input.append("a", text);
        Stream::from_source(
            JsonLinesSource::<u64>::folder(input.path("")).unwrap(),
            EventTime::given(),
        )
        .sink("out", FileSink::json_lines(output.path("")).on(Quick::default()))
        .checkpoints(Checkpoints::in_store(store.clone()))
        .suspend_at_end()
        .build()
        .unwrap()
        .run()
        .unwrap();
    }
    assert_eq!(output.partitions()[""], lines([1, 23]));
}
