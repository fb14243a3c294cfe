//! State that does not fit in its budget.

use std::process::Command;

use postroom::{Checkpoints, MemoryStore, StateError, StateMemory};
use postroom_tests::*;
use rust_decimal::Decimal;

use crate::support::*;

fn set(state: &mut postroom::KeyState<'_, u32, String>) {
    state.set(text(*state.key(), 0));
}

#[test]
fn state_that_fits_never_touches_the_disk_and_a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let memory = Some(StateMemory::new(100_000).spill_to(file.path().join("scratch")));
    let mut task = Plan { memory, ..Plan::default() }.start();
    task.edit(0..100, set);
    (100..1100).for_each(|key| task.send(key, set));
    assert_says(
        &task.rig.error(),
        &format!("cannot be kept on the disk at {}/scratch", file.path().display()),
    );
}

#[test]
fn the_scratch_file_has_no_name() {
    let dir = tempfile::tempdir().unwrap();
    let mut task =
        Plan { memory: Some(StateMemory::new(0).spill_to(dir.path())), ..Plan::default() }.start();
    assert_eq!(task.edit(0..100, set).query(3, String::clone), Some(text(3, 0)));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn equal_keys_with_other_bytes_find_their_state_on_the_disk() {
    let mut task = Plan::<u32>::default().memory(0).start();
    let count = |state: &mut postroom::KeyState<'_, Decimal, u32>| *state.or_default() += 1;
    task.edit((0..50).map(|n| Decimal::new(n, 1)), count)
        .edit((0..50).map(|n| Decimal::new(10 * n, 2)), count);
    assert!((0..50).all(|n| task.query(Decimal::new(n, 1), u32::clone) == Some(2)));
}

#[test]
fn a_value_that_would_come_back_from_the_disk_as_another_fails_the_task() {
    let mut task = Plan::<Option<Option<u8>>>::default().memory(0).start();
    (0..9).for_each(|key: u32| task.send(key, |state| _ = state.set(Some(None))));
    assert_says(&task.rig.error(), "would be restored as a different one");
}

#[test]
fn a_changed_time_to_live_moves_each_expiry_on_the_disk_once() {
    let store = MemoryStore::new();
    let plan = |millis| Plan { time_to_live: Some(ms(millis)), ..Plan::on(&store).memory(5000) };
    let mut task = plan(100).start();
    task.edit(0..300, set).rig.pass(50);
    task.suspend();
    plan(130).start::<u32>().suspend();

    let mut task = plan(130).texts();
    task.rig.run().clock.set(at(130));
    assert!((0..300).all(|key| task.query(key, String::len).is_some()));
    assert_eq!(task.rig.pass(1).handle.status().operators[1].keys, 0);
}

/// Where the test below runs itself again, with a limit on the size of files.
const CHECKPOINTS: &str = "POSTROOM_FULL_DISK";

#[test]
#[cfg(unix)]
fn a_full_disk_fails_the_task_and_the_last_checkpoint_stands() {
    let plan = |dir: &std::ffi::OsStr| Plan {
        checkpoints: Some(Checkpoints::in_dir(dir)),
        ..Plan::default()
    };
    if let Some(dir) = std::env::var_os(CHECKPOINTS) {
        let mut task = plan(&dir).memory(20_000).start();
        task.edit(0..500, set).checkpoint();
        let failed = (500..100_000).find_map(|key| {
            task.send(key, set);
            task.rig.try_run().err()
        });
        let error = failed.expect("the disk never filled up");
        assert!(error.cause().is::<StateError>(), "{error}");
        return assert_says(&error, "free space there");
    }
    let dir = tempfile::tempdir().unwrap();
    let child = Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 4096; exec "$0" a_full_disk_fails"#])
        .arg(std::env::current_exe().unwrap())
        .env(CHECKPOINTS, dir.path())
        .output()
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
    let mut task = plan(dir.path().as_os_str()).texts();
    assert_eq!([499, 500].map(|key| task.query(key, String::clone)), [Some(text(499, 0)), None]);
}
