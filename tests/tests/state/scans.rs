//! Reading all the keys of a running task.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use postroom::{EventTime, Job, ReplyError, Route, Stream};
use postroom_tests::Sum;

use crate::support::*;

const KEYS: u32 = 6000;

#[test]
fn each_lasting_key_is_given_once_while_the_table_spills_or_shrinks() {
    for memory in [1 << 30, 400_000, 0] {
        let mut task = Plan::<u32>::default().memory(memory).start();
        let count = |state: &mut postroom::KeyState<'_, u32, u32>| *state.or_default() += 1;
        task.edit(0..KEYS, count);
        let mut scan = task.address().scan(|key, count| (*key, *count));
        let mut found = Vec::new();
        for round in 0.. {
            let reader =
                std::thread::spawn(move || (Vec::from_iter(scan.by_ref().take(200)), scan));
            while !reader.is_finished() {
                task.rig.run();
                std::thread::yield_now();
            }
            let slice;
            (slice, scan) = reader.join().unwrap();
            if slice.is_empty() {
                break;
            }
            found.extend(slice.into_iter().map(Result::unwrap));
            match (round, memory) {
                (0, 400_000) => _ = task.edit(KEYS..2 * KEYS, count),
                (0, _) => {
                    _ = task.edit((0..KEYS).filter(|key| key % 10 > 0), |state| _ = state.clear())
                }
                _ => task
                    .edit((0..KEYS).step_by(70), count)
                    .rig
                    .clock
                    .advance(Duration::from_secs(11)),
            }
        }
        assert!(found.iter().all(|(key, (read, count))| key == read && *count > 0));
        let keys = BTreeSet::from_iter(found.iter().map(|(key, _)| *key));
        assert_eq!(keys.len(), found.len());
        assert!((0..KEYS).step_by(10).all(|key| keys.contains(&key)));
    }
}

#[test]
fn a_scan_of_a_task_that_has_ended_gives_one_error() {
    let task = Plan::<u32>::default().start::<u32>();
    let scan = task.address().scan(|_, _| ());
    drop(task);
    let found: Vec<Result<_, ReplyError>> = std::thread::spawn(|| scan.collect()).join().unwrap();
    assert!(matches!(found[..], [Err(_)]));
}

#[test]
fn a_job_is_scanned_task_by_task() {
    let (numbers, input) = postroom::input::<i64>(1000);
    let (mut job, input) = (Job::new("sums"), Mutex::new(Some(input)));
    let exchange = job.exchange("read", "sum", Route::by_key(|n: &i64| *n));
    job.state_memory(10_000).tasks("read", 1, move |task| {
        let input = input.lock().unwrap().take();
        Ok(Stream::from_inputs(input, EventTime::given()).send_to(task.output(exchange)))
    });
    let (summed, sums) = std::sync::mpsc::channel();
    job.tasks("sum", 3, move |task| {
        let summed = summed.clone();
        Ok(task
            .input(exchange)
            .key_by(|n| *n)
            .process("sums", Sum)
            .for_each("out", move |n| Ok(summed.send(n)?)))
    });
    let job = job.spawn().unwrap();
    numbers.send_all(0..1000).unwrap();
    assert_eq!(sums.iter().take(1000).count(), 1000);
    let scan = job.keyed::<Sum>("sums").unwrap().scan(|_, sum| *sum);
    let mut found = scan.collect::<Result<Vec<_>, _>>().unwrap();
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter((0..1000).zip(0..1000)));
    job.finish();
    job.join().unwrap();
}
