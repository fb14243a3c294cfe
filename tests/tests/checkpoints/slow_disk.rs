//! A file sink whose disk hangs. The tasks have the system's clock, since a sink has no thread otherwise.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::mpsc::{Sender, channel};

use postroom::fs::FileSystem;
use postroom::{
    BoxError, Checkpoints, Context, EventTime, Firing, IterSource, Job, MemoryStore, Operator,
    Outcome, Schedule, Stream, Task,
};
use postroom_io::FileSink;
use postroom_tests::*;

/// Sets a timer at each record, which says that it has fired.
struct Tick(Sender<()>);

impl Operator for Tick {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, n: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        cx.emit(n);
        Ok(cx.set_timer(Schedule::after(ms(0)), 0).map(drop)?)
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut Context<i64>) -> Result<(), BoxError> {
        Ok(self.0.send(())?)
    }
}

fn hanging_at(operation: &'static str, path: &'static str) -> ModelDisk {
    let disk = ModelDisk::default();
    disk.set_trap(Trap::new(operation, path, Mishap::Hang));
    disk
}

fn wait_until_hanging(disk: &ModelDisk) {
    let start = std::time::Instant::now();
    while disk.sprung().is_none() {
        assert!(start.elapsed() < PATIENCE, "the disk was never used");
        std::thread::park_timeout(PATIENCE);
    }
}

fn is_locked(disk: &ModelDisk, dir: &str) -> bool {
    disk.lock_dir(Path::new(dir)).is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
}

#[test]
fn timers_queries_and_a_cancel_go_on_while_the_disk_hangs() {
    let (disk, (sender, input), (tick, ticks)) =
        (hanging_at("sync", "/ticks"), postroom::input(8), channel());
    let sink = FileSink::json_lines("/ticks").on(disk.clone()).roll_at_bytes(1);
    let task = postroom::spawn("ticks", move || {
        let numbers = Stream::from_inputs([input], EventTime::given()).process("tick", Tick(tick));
        numbers.key_by(|_| 0).process("sums", Sum).sink("out", sink).build()
    })
    .unwrap();
    for n in 1..=3 {
        sender.send(n).unwrap();
        wait_until_hanging(&disk);
        ticks.recv_timeout(PATIENCE).unwrap();
    }
    assert_eq!(answer(task.keyed::<Sum>("sums").unwrap().query(0, |it| it.copied())), Some(6));
    task.cancel();
    assert_eq!(task.join().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(disk.files("/ticks").len(), 1, "it is still at the first file");
    disk.release();
}

#[test]
fn input_stops_while_the_disk_hangs_and_no_record_is_lost() {
    const RECORDS: usize = 5000;
    let (disk, wakes) = (hanging_at("write", "/full"), Wakes::default());
    let lines = IterSource::new(std::iter::repeat_n("x".repeat(997), RECORDS));
    let sink = FileSink::json_lines("/full").on(disk.clone());
    let mut task: Task =
        Stream::from_source(lines, EventTime::given()).sink("out", sink).build().unwrap();
    while task.step(&wakes.waker()).unwrap().is_busy() {}
    wait_until_hanging(&disk);
    while task.step(&wakes.waker()).unwrap().is_busy() {}
    let status = task.handle().status();
    assert!(status.records_in < 1200 && status.operators[1].blocked_for.is_some(), "{status}");

    disk.release();
    task.run().unwrap();
    disk.cut_power(Loss::All);
    assert_eq!(Vec::from_iter(disk.files("/full").values().map(Vec::len)), [RECORDS * 1000]);
}

/// Emits so many lines in one call, and says when the next would pass the limit of the overflow.
struct Burst(Sender<()>);

impl Operator for Burst {
    type In = usize;
    type Out = String;

    fn on_record(&mut self, lines: usize, cx: &mut Context<String>) -> Result<(), BoxError> {
        let mut overflow = 0;
        for _ in 0..lines {
            if overflow == 65_536 {
                self.0.send(())?;
            }
            overflow += usize::from(!cx.has_room());
            cx.emit("x".repeat(97));
        }
        Ok(())
    }
}

#[test]
fn a_burst_that_fills_the_overflow_waits_for_the_disk() {
    const LINES: usize = 80_000;
    let (disk, (tell, is_full)) = (hanging_at("write", "/burst"), channel());
    let sink = FileSink::json_lines("/burst").on(disk.clone());
    let task = postroom::spawn("burst", move || {
        let sizes = Stream::from_source(IterSource::new([LINES]), EventTime::given());
        sizes.process("burst", Burst(tell)).sink("out", sink).build()
    })
    .unwrap();
    wait_until_hanging(&disk);
    is_full.recv_timeout(PATIENCE).unwrap();
    // Gives the task the chance to fail.
    std::thread::sleep(ms(20));
    disk.release();
    task.join().unwrap();
    assert_eq!(Vec::from_iter(disk.files("/burst").values().map(Vec::len)), [LINES * 100]);
}

#[test]
fn the_folder_is_locked_until_the_write_of_any_cancelled_task_has_returned() {
    let (disk, store) = (hanging_at("sync", "-1.jsonl"), MemoryStore::new());
    let job = || {
        let (mut job, disk) = (Job::new("files"), disk.clone());
        job.tasks("write", 2, move |task| {
            let index = IterSource::new([task.share().index()]);
            let sink = FileSink::json_lines("/shared").on(disk.clone());
            Ok(Stream::from_source(index, EventTime::given()).sink("out", sink))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        job
    };
    let first = job().spawn().unwrap();
    wait_until_hanging(&disk);
    first.cancel();
    first.join().unwrap();
    assert!(is_locked(&disk, "/shared"));

    let second = job().start().unwrap();
    disk.release();
    second.join().unwrap();
    assert_eq!(Vec::from_iter(disk.files("/shared").into_values()).concat().len(), "0\n1\n".len());
    assert!(!is_locked(&disk, "/shared"));
}

#[test]
fn a_panic_of_the_file_system_fails_the_task() {
    let disk = ModelDisk::default();
    disk.set_trap(Trap::new("write", "/panics", Mishap::Panic));
    let numbers = Stream::from_source(IterSource::new([1]), EventTime::given());
    let task = numbers.sink("out", FileSink::json_lines("/panics").on(disk)).build().unwrap();
    assert_says(&task.run().unwrap_err(), "in `out`: panicked: boom");
}
