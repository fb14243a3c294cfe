//! File sources and sinks that several tasks share.

use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;

use postroom::{Checkpoints, EventTime, Job, MemoryStore, Stream};
use postroom_io::{CsvSource, FileSink};

use crate::support::*;

fn copy(
    dir: &Path,
    tasks: usize,
    store: &MemoryStore,
    look: impl Fn(u32) + Clone + Send + Sync + 'static,
) -> Job {
    let (mut job, dir) = (Job::new("copy"), dir.to_owned());
    job.tasks("copy", tasks, move |_| {
        let (rows, look) = (
            CsvSource::<(u32,)>::open_all((0..5).map(|n| dir.join(format!("{n}.csv"))))?,
            look.clone(),
        );
        let rows = Stream::from_source(rows, EventTime::given()).inspect(move |row| look(row.0));
        Ok(rows.sink("out", FileSink::json_lines(dir.join("out"))))
    });
    job.checkpoints(Checkpoints::in_store(store.clone()));
    job
}

#[test]
fn files_are_dealt_out_again_and_parts_in_progress_are_kept_when_the_tasks_change() {
    let (dir, store) = (tempfile::tempdir().unwrap(), MemoryStore::new());
    for file in 0..5 {
        let rows = (file * 20_000..(file + 1) * 20_000).map(|n| format!("{n}\n"));
        fs::write(
            dir.path().join(format!("{file}.csv")),
            "n\n".to_owned() + &String::from_iter(rows),
        )
        .unwrap();
    }
    for tasks in [4, 2, 2, 7, 1] {
        let (tell, reading) = channel();
        let job = copy(dir.path(), tasks, &store, move |_| _ = tell.send(())).spawn().unwrap();
        // A fast run may get to the end before it is checkpointed.
        let _ = (reading.recv(), job.checkpoint().wait());
        job.cancel();
        join(&job).unwrap();
    }
    assert_eq!(run(copy(dir.path(), 3, &store, |_| ())).unwrap().records(), 100_000);

    let mut copied = Vec::new();
    for part in fs::read_dir(dir.path().join("out")).unwrap().map(Result::unwrap) {
        assert!(part.file_name().to_str().unwrap().starts_with("part-"), "{part:?}");
        let rows = fs::read_to_string(part.path()).unwrap();
        copied.extend(rows.lines().map(|row| row.trim_matches(['[', ']']).parse::<u32>().unwrap()));
    }
    copied.sort_unstable();
    assert!(copied.into_iter().eq(0..100_000));
}

#[test]
fn a_file_that_is_added_goes_to_a_task_that_has_not_finished() {
    let (dir, store) = (tempfile::tempdir().unwrap(), MemoryStore::new());
    let start = |files: usize| {
        let paths = Vec::from_iter((0..files).map(|n| dir.path().join(format!("{n}.csv"))));
        fs::write(&paths[files - 1], "n\n1\n").unwrap();
        let mut job = Job::new("follow");
        job.tasks("read", 2, move |_| {
            let rows = CsvSource::<(u32,)>::open_all(&paths)?.follow();
            Ok(Stream::from_source(rows, EventTime::given()).for_each("out", |_| Ok(())))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        let (job, began) = (job.spawn().unwrap(), std::time::Instant::now());
        while job.status().tasks.iter().all(|task| task.records_in == 0) {
            assert!(began.elapsed() < postroom_tests::PATIENCE, "the file is not read");
            std::thread::yield_now();
        }
        job.suspend();
        join(&job).unwrap().records()
    };
    assert_eq!([start(1), start(2)], [1, 2]);
}
