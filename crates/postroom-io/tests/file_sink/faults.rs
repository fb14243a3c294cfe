//! What is synced and when, and what a failing file system does to the task.

use std::fs;
use std::io::ErrorKind;
use std::time::Duration;

use postroom_io::FileSink;

use crate::spy::Spy;
use crate::support::{NONE, Out, Row, assert_fails};

#[test]
fn writes_are_buffered_and_all_is_synced_before_it_is_relied_on() {
    let (out, spy) = (Out::new(), Spy::default());
    let mut run = out.start(out.csv().on(spy.clone()).roll_on_checkpoint());
    run.rows(0..1000).prepare().unwrap();
    assert_eq!(spy.take_log(), ["append", "write", "sync", "sync_dir"]);
    let snapshot = run.checkpoint().unwrap();
    assert_eq!(spy.take_log(), ["rename", "sync_dir"]);
    drop(run);

    out.open(out.csv().on(spy.clone()), Some(&snapshot)).unwrap();
    assert_eq!(spy.take_log(), ["sync_dir"], "the earlier run may have died before its sync");
}

#[test]
fn the_copy_that_a_restore_makes_is_synced_before_it_is_committed() {
    let (out, spy) = (Out::new(), Spy::default());
    let snapshot = out.start(out.csv()).rows([1]).checkpoint().unwrap();
    out.open(out.csv().on(spy.clone()), Some(&snapshot)).unwrap().finish();
    assert_eq!(
        spy.take_log(),
        ["append", "write", "append", "sync", "sync_dir", "rename", "remove", "sync_dir"]
    );
}

#[test]
fn a_full_disk_or_a_failed_sync_fails_the_task_and_loses_nothing() {
    for (operation, kind, remedy) in [
        ("write", ErrorKind::StorageFull, "free some space"),
        ("sync", ErrorKind::Other, "check the folder and its disk"),
    ] {
        let (out, spy) = (Out::new(), Spy::default());
        let mut run = out.start(out.csv().on(spy.clone()));
        let snapshot = run.rows([1]).checkpoint().unwrap();
        spy.take_log();
        spy.fail_once(operation, kind);
        assert_fails(run.rows([2]).checkpoint(), &out.hidden()[0], remedy);
        drop(run);
        assert_eq!(spy.take_log().split_inclusive(|done| *done == operation).count(), 1);

        let mut run = out.open(out.csv(), Some(&snapshot)).unwrap();
        run.rows([2]);
        run.finish();
        assert_eq!(out.contents(), ["id\n1\n2\n"]);
    }
}

#[test]
fn a_commit_does_not_retry_a_failed_sync() {
    let (out, spy) = (Out::new(), Spy::default());
    let mut run = out.start(out.csv().on(spy.clone()).roll_on_checkpoint());
    run.rows([1]).prepare().unwrap();
    spy.fail_once("sync_dir", ErrorKind::TimedOut);
    assert_fails(run.checkpoint(), out.path(), "cannot sync the folder");
}

#[test]
fn a_commit_retries_a_rename_that_may_yet_work() {
    let (out, spy) = (Out::new(), Spy::default());
    let mut run = out.start(out.csv().on(spy.clone()).roll_on_checkpoint());
    spy.fail_once("rename", ErrorKind::TimedOut);
    run.rows([1]).checkpoint().unwrap();
    assert_eq!(out.contents(), NONE);
    run.advance(Duration::from_secs(1)).unwrap();
    assert_eq!(out.contents(), ["id\n1\n"]);

    spy.fail_once("rename", ErrorKind::PermissionDenied);
    let message = run.rows([2]).checkpoint().unwrap_err().to_string();
    assert!(message.contains("make the folder writable"), "{message}");
}

#[test]
fn the_folder_is_locked_until_the_sink_closes() {
    let out = Out::new();
    let run = out.start(out.csv());
    assert_fails(out.open(out.csv(), None), out.path(), "in use by another process");
    drop(run);
    out.start(out.csv());
}

#[test]
fn the_folder_is_made_when_the_task_starts_unless_a_file_is_in_the_way() {
    let out = Out::new();
    let (nested, file) = (out.path().join("a/b"), out.path().join("file"));
    let sink = FileSink::<Row>::csv(&nested);
    assert!(!nested.exists());
    out.start(sink);
    assert!(nested.is_dir());

    fs::write(&file, "").unwrap();
    assert_fails(out.open(FileSink::<Row>::csv(&file), None), &file, "give the path of a folder");
}
