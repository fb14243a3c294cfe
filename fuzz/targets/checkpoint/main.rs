//! Changes a real checkpoint of two tasks, mends its checksums, and restores, inspects and edits it.
//!
//! It may be refused, but nothing may panic, hang or take much memory, then or as the tasks run on.

#![no_main]

mod chains;

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use arbitrary::Arbitrary;
use postroom::host::{Driver, KeyRouter, RestorePoint};
use postroom::inspect::{Inspector, SavedEntry, SavepointEditor};
use postroom::{
    BoxError, Chain, CheckpointId, CheckpointName, CheckpointStore, Element, ManualClock,
    MemoryStore, Share, TaskError, Timestamp,
};
use postroom_fuzz::tree::{self, Change, Tree};
use postroom_fuzz::{drain, snapshot};

#[derive(Debug, Arbitrary)]
struct Case {
    kind: u8,
    tasks: u8,
    in_store: bool,
    /// Whether to the second task's snapshot, to which node, and what.
    changes: Vec<(bool, u16, Change)>,
}

/// Two tasks' snapshots for each pushed chain, and last for the source.
static SOUND: LazyLock<Vec<[Tree; 2]>> = LazyLock::new(|| {
    let save = |kind, index| {
        let (share, clock) = (Share::new(index, 2).unwrap(), ManualClock::new());
        if kind == chains::KINDS {
            let mut driver = chains::read(share, &clock).checkpointed().open()?;
            driver.read()?;
            drain(&mut driver)?;
            return snapshot(&mut driver);
        }
        let mut driver = chains::pushed(kind, share, &clock).checkpointed().open()?;
        feed(&mut driver, share, &[1, 2, 3, 4, 8, 11, 12, 19], 10 + index as i64)?;
        snapshot(&mut driver)
    };
    let open = |kind| [0, 1].map(|index| Tree::open(&save(kind, index).unwrap()));
    (0..=chains::KINDS).map(open).collect()
});

/// Pushes the records that are the task's own, and then a watermark.
fn feed(
    driver: &mut Driver<i64, impl Chain<i64, In = i64>>,
    share: Share,
    records: &[i64],
    watermark: i64,
) -> Result<(), TaskError> {
    let mut router = KeyRouter::new(chains::GROUPS);
    let own = |n: &&i64| router.task_of(&chains::key(n), share.count()).unwrap() == share.index();
    let records = records.iter().filter(own);
    let records = records.map(|n| Element::Record(*n, Some(Timestamp::from_millis(*n))));
    for element in records.chain([Element::Watermark(Timestamp::from_millis(watermark))]) {
        drain(driver)?;
        driver.push(element)?;
    }
    drain(driver).map(drop)
}

fn run_on(kind: usize, share: Share, point: &RestorePoint) -> Result<(), TaskError> {
    let clock = ManualClock::new();
    if kind == chains::KINDS {
        let mut driver = chains::read(share, &clock).restore_part_of(point).open()?;
        driver.read()?;
        return finish(driver);
    }
    let mut driver = chains::pushed(kind, share, &clock).restore_part_of(point).open()?;
    feed(&mut driver, share, &[2, 7, 9, 13, 14, 15, 30], 20)?;
    clock.advance(Duration::from_millis(200));
    driver.poll()?;
    finish(driver)
}

fn finish(mut driver: Driver<i64, impl Chain<i64>>) -> Result<(), TaskError> {
    drain(&mut driver)?;
    driver.end_input()?;
    drain(&mut driver)?;
    driver.snapshot().map(drop)
}

fn inspect(store: MemoryStore) -> Result<(), BoxError> {
    let checkpoint = Inspector::in_store(store).latest()?.unwrap();
    _ = (format!("{checkpoint:?}"), checkpoint.size(), checkpoint.verify());
    for state in checkpoint.operators().flat_map(|operator| operator.states()) {
        _ = (state.value::<i64>(), state.entries::<i64, i64>().map(Iterator::count));
    }
    for operator in checkpoint.operators() {
        let keep = |_: &mut SavedEntry<i64, i64>| Ok(());
        let editor = SavepointEditor::new(&checkpoint).change(operator.name(), keep);
        _ = editor.save_in_store(MemoryStore::new(), "edited");
    }
    Ok(())
}

fn restore_point(trees: [Tree; 2], in_store: bool) -> Result<RestorePoint, BoxError> {
    let [(first, part_0), (second, part_1)] = [0, 1].map(|part| trees[part].clone().close(part));
    if !in_store {
        let snapshots = [[tree::seal(&first), part_0], [tree::seal(&second), part_1]];
        return Ok(RestorePoint::from_snapshots(snapshots.map(|pieces| pieces.concat()))?);
    }
    let (mut store, manifest) = (MemoryStore::new(), tree::seal(&tree::join(first, second)));
    for (ending, bytes) in [("data", part_0), ("data-1", part_1), ("manifest", manifest)] {
        let mut file = store.create(&format!("checkpoint-0000000001.{ending}")).unwrap();
        file.write_all(&bytes).and_then(|()| file.finish()).unwrap();
    }
    inspect(store.clone())?;
    Ok(RestorePoint::in_store(store, CheckpointName::Id(CheckpointId::new(1)))?)
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    let kind = usize::from(case.kind) % SOUND.len();
    // The source cannot be rescaled.
    let tasks = if kind == chains::KINDS { 2 } else { usize::from(case.tasks) % 3 + 1 };
    let mut trees = SOUND[kind].clone();
    for (task, node, change) in case.changes.iter().take(8) {
        trees[usize::from(*task)].change(*node, change);
    }
    let result = restore_point(trees, case.in_store).and_then(|point| {
        let run = |index| run_on(kind, Share::new(index, tasks).unwrap(), &point);
        Ok((0..tasks).map(run).fold(Ok(()), Result::and)?)
    });
    assert!(result.is_ok() || !case.changes.is_empty(), "a sound checkpoint fails: {result:?}");
});
