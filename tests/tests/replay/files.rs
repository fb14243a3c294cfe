//! As in production: a task on its own thread and the system's clock, with files and a checkpoint folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{Sender, channel};

use postroom::{BoxError, Checkpoints, Context, EventTime, KeyState, Stream, Timestamp};
use postroom_io::{FileSink, JsonLinesSource};
use postroom_tests::{PATIENCE, answer, assert_says};

/// A running total, and when it was made.
type Total = (u64, Timestamp);

fn totals(log: &Path, seen: Sender<Total>) -> Stream<Total, postroom::Boxed<Total>> {
    let add = move |number, total: &mut KeyState<(), u64>, cx: &mut Context<Total>| {
        *total.or_default() += number;
        if number == 13 {
            return Err(BoxError::from(format!("unlucky at {:?}", cx.monotonic())));
        }
        seen.send((*total.or_default(), cx.now()))?;
        cx.emit((*total.or_default(), cx.now()));
        Ok(())
    };
    Stream::from_source(JsonLinesSource::<u64>::open(log).unwrap().follow(), EventTime::given())
        .key_by(|_| ())
        .process_with("totals", add)
        .boxed()
}

fn names_in(folder: &Path) -> Vec<std::path::PathBuf> {
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    names.sort();
    names
}

#[test]
fn a_failed_task_replays_from_its_folder_but_not_into_its_real_sink() {
    let root = tempfile::tempdir().unwrap();
    let [log, out, stored] = ["log", "out", "stored"].map(|name| root.path().join(name));
    let checkpoints = || Checkpoints::in_dir(&stored).every(std::time::Duration::MAX);
    let mut writer = File::create(&log).unwrap();
    let ((sender, seen), (path, kept)) = (channel(), (log.clone(), checkpoints()));
    let written = out.clone();
    let handle = postroom::spawn("live", move || {
        let pipeline = totals(&path, sender).sink("out", FileSink::csv(written));
        pipeline.checkpoints(kept).record(16 << 20).build()
    });
    let handle = handle.unwrap();
    // Only the source's timer, and so the real clock's alarm, gets each of these read.
    let mut give = |line: &str| writer.write_all(line.as_bytes()).unwrap();
    let mut total_after = |line| {
        give(line);
        seen.recv_timeout(PATIENCE).unwrap()
    };
    total_after("1\n");
    let checkpoint = answer(handle.checkpoint());
    let live = ["2\n", "3\n13\n"].map(total_after);
    let error = answer(handle.exit()).unwrap_err();
    assert_says(&error, "unlucky");

    let (real, before) =
        (totals(&log, channel().0).sink("out", FileSink::csv(&out)), names_in(&out));
    let refused = real.checkpoints(checkpoints()).replay(&handle.recording().unwrap()).unwrap_err();
    assert_says(&refused, "a replay would write to the real output");
    assert_eq!(names_in(&out), before);

    let ((sender, seen), before) = (channel(), names_in(&stored));
    let pipeline = totals(&log, sender).without_state_of("out").for_each("test", |_| Ok(()));
    let replayed =
        pipeline.checkpoints(checkpoints()).replay(&handle.recording().unwrap()).unwrap();
    assert_eq!(replayed.checkpoint, Some(checkpoint));
    assert_eq!(Vec::from_iter(seen), live);
    assert_eq!(replayed.failure.unwrap().cause().to_string(), error.cause().to_string());
    assert_eq!(names_in(&stored), before);
}
