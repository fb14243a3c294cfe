//! Stores that are full, fail, hang, panic or are in use.

use std::io::ErrorKind;

use postroom::{CheckpointError, Checkpoints, Handle, Outcome};
use postroom_tests::*;

use crate::job::{FULL, Job, files_of, seen};

const MEND: &str = "mend the store, then run again";
const CHECK: &str = "check the store, or raise `Checkpoints::timeout`";
const FAULTS: [(Mishap, &str); 3] = [
    (FULL, "no storage space; free space or"),
    (Mishap::Error(ErrorKind::PermissionDenied), "permission denied;"),
    (Mishap::Panic, "panicked: boom;"),
];

#[test]
fn a_store_that_is_full_fails_or_panics_is_named_and_keeps_only_the_last_checkpoint() {
    let steps = [
        ("append", "reserved-0000000002"),
        ("rename", "reserved-0000000002"),
        ("append", "checkpoint-0000000002.data"),
        ("write", "checkpoint-0000000002.data"),
        ("sync", "checkpoint-0000000002.data"),
        ("rename", "checkpoint-0000000002.data"),
        ("append", "checkpoint-0000000002.manifest"),
        ("write", "checkpoint-0000000002.manifest"),
    ];
    for (mishap, cause) in FAULTS {
        for (operation, file) in steps {
            let job = Job::saved();
            let mut rig = job.start(|it| it);
            job.disk.set_trap(Trap::new(operation, file, mishap));
            let message = format!("cannot write /store/{file}: {cause} {MEND}");
            assert_says(&rig.send(0, [record(2)]).checkpoint().unwrap_err(), &message);
            assert_says(&rig.error(), &message);
            assert_eq!((job.notices(), job.files()), (vec!["aborted 2".into()], files_of(&[1])));
            assert_eq!(job.restored(), [1]);
        }
    }
}

#[test]
fn a_publication_whose_outcome_is_unknown_fails_the_task_and_deletes_nothing() {
    for (takes_effect, records) in [(false, &[1][..]), (true, &[1, 2])] {
        let job = Job::saved();
        let mut rig = job.start(|it| it.tolerate_failures(9));
        job.disk.set_trap(Trap { takes_effect, ..Trap::new("rename", ".manifest", FULL) });
        rig.send(0, [record(2)]).checkpoint().unwrap_err();
        for text in ["may or may not", "/store/checkpoint-0000000002.manifest", MEND] {
            assert_says(&rig.error(), text);
        }
        assert!(job.notices().is_empty());
        assert_eq!(job.files()[..3], files_of(&[1, 2])[..3]);
        assert_eq!(seen(&mut job.start(|it| it)), records);
        assert_eq!(job.restored(), records);
    }
}

#[test]
fn a_store_that_hangs_fails_the_task_at_the_timeout() {
    for (operation, file, problem) in [
        ("write", ".data", "/store/checkpoint-0000000002.data was not written within 60s"),
        ("sync", ".manifest", "/store/checkpoint-0000000002.manifest was not published within 60s"),
    ] {
        let job = Job::saved();
        let mut rig = job.start(|it| it.timeout(ms(60_000)));
        job.disk.set_trap(Trap::new(operation, file, Mishap::Hang));
        drop(rig.send(0, [record(2)]).handle.checkpoint());
        rig.until(|_| job.disk.sprung().is_some()).clock.advance(ms(60_000));
        assert_says(&rig.error(), &format!("{problem}; {CHECK}"));
        assert_eq!(job.restored(), [1]);
    }
}

#[test]
fn a_stop_while_a_write_hangs_ends_at_the_timeout() {
    for stop in [Handle::finish, Handle::suspend] {
        let job = Job::saved();
        let mut rig = job.start(|it| it.timeout(ms(60_000)).tolerate_failures(9));
        job.hang(rig.send(0, [record(2)]), |rig| rig.handle.checkpoint());
        stop(&rig.handle);
        // The checkpoint under way expires, and then the last one does.
        (0..2).for_each(|_| rig.run().clock.advance(ms(60_000)));
        assert_says(&rig.error(), "/store/checkpoint-0000000003.data");
        assert_says(&rig.error(), CHECK);
        assert_eq!(job.restored(), [1]);
    }
}

#[test]
fn a_cancel_ends_a_task_whose_write_hangs() {
    let job = Job::saved();
    let mut rig = job.start(|it| it);
    job.hang(rig.send(0, [record(2)]), |rig| rig.handle.suspend());
    rig.handle.cancel();
    assert_eq!(rig.end().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(job.restored(), [1]);
}

#[test]
fn a_store_that_fails_or_panics_at_any_step_of_a_restore_never_starts_the_task_empty() {
    let job = Job::saved();
    for (mishap, cause) in FAULTS {
        for skip in 0.. {
            job.disk.set_trap(Trap { skip, ..Trap::new("", "", mishap) });
            let error = match job.try_start(job.checkpoints()) {
                Err(error) => error,
                Ok(_) if job.disk.sprung().is_none() => break,
                // Only clearing up may fail unnoticed.
                Ok(mut rig) => {
                    assert_eq!(seen(&mut rig), [1]);
                    continue;
                }
            };
            let operation = job.disk.sprung().unwrap();
            let (_, file) = operation.split_once(' ').unwrap();
            let is_of_fencing = file.contains("owner-") || file.contains("run-");
            let file = if is_of_fencing { "/store" } else { file };
            assert_says(&error, &format!("{file}: {cause} {MEND}"));
        }
    }
    job.disk.set_trap(None);
    assert_eq!(job.restored(), [1]);
}

#[test]
fn a_store_that_hangs_in_a_restore_fails_it_at_the_timeout() {
    let job = Job::saved();
    for file in [".manifest", ".data"] {
        job.disk.set_trap(Trap::new("read", file, Mishap::Hang));
        // This timeout is in real time, since a restore blocks.
        let error = job.try_start(job.checkpoints().timeout(ms(100))).unwrap_err();
        assert_says(&error, "/store");
        assert_says(&error, &format!("was not read within 100ms; {CHECK}"));
    }
    job.disk.set_trap(None);
    assert_eq!(job.restored(), [1]);
}

#[test]
fn a_folder_that_is_in_use_is_refused_until_its_task_ends() {
    let (job, dir) = (Job::default(), tempfile::tempdir().unwrap());
    let dir = dir.path().join("made/on/demand");
    let start = || job.try_start(Checkpoints::in_dir(&dir));
    let mut first = start().unwrap();
    let error = start().unwrap_err();
    assert!(matches!(error.cause().downcast_ref(), Some(CheckpointError::Locked { .. })));
    assert_says(&error, &format!("{} is in use by another process", dir.display()));
    assert_says(&error, "stop that one, or use another location");

    first.send(0, [record(1)]).handle.suspend();
    first.end().unwrap();
    assert_eq!(seen(&mut start().unwrap()), [1]);
}
