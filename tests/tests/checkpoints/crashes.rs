//! Every operation of a folder store and of a file sink fails in turn, and the job is rerun.
//!
//! The store and the sink work on different threads, so each folder counts its own operations.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use postroom::{
    BoxError, Checkpoints, EventTime, FolderStore, Next, RestoreContext, SnapshotContext, Source,
    SourceContext, Stream, Task, TaskError,
};
use postroom_io::FileSink;
use postroom_tests::*;

use crate::job::DIR;

const OUT: &str = "/out";
const RECORDS: i64 = 10;
const BATCH: i64 = 3;

/// Gives a batch of numbers at first, and another right behind each barrier.
struct Batches {
    next: i64,
    limit: i64,
    /// How many records the checkpoint that is restored must cover.
    visible: i64,
}

impl Source for Batches {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext) -> Result<Next<i64>, BoxError> {
        Ok(match self.next {
            RECORDS => Next::End,
            next if next == self.limit => Next::Pending,
            next => {
                self.next += 1;
                Next::Record(next)
            }
        })
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext) -> Result<(), BoxError> {
        self.limit = self.next + BATCH;
        Ok(cx.save("next", &self.next)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext) -> Result<(), BoxError> {
        self.next = cx.load("next")?.ok_or("nothing was saved")?;
        Ok(())
    }

    fn open(&mut self, _: &mut SourceContext) -> Result<(), BoxError> {
        assert!(self.next >= self.visible, "a record was visible that no checkpoint covers");
        self.limit = self.next + BATCH;
        Ok(())
    }
}

/// A way for one operation to go wrong.
#[derive(Debug, Clone, Copy)]
struct Blow {
    trap: Trap,
    power_cut: Option<Loss>,
}

/// Each way for an operation in `dir` to go wrong, after `skip` others.
fn blows(dir: &'static str, skip: usize) -> impl Iterator<Item = Blow> + Clone {
    // The sink retries a commit after the second of these errors, but not after the first.
    let errors =
        [ErrorKind::PermissionDenied, ErrorKind::TimedOut].map(|it| (Mishap::Error(it), None));
    let seeded = [0, 1].map(|it| Some(Loss::Seeded(2 * skip as u64 + it)));
    let deaths = [None, Some(Loss::All)].into_iter().chain(seeded).map(|it| (Mishap::Death, it));
    errors.into_iter().chain(deaths).flat_map(move |(mishap, power_cut)| {
        [false, true].map(|takes_effect| Blow {
            trap: Trap { skip, takes_effect, ..Trap::new("", dir, mishap) },
            power_cut,
        })
    })
}

#[derive(Debug, Clone, Copy)]
enum Rolling {
    AtEachCheckpoint,
    /// Some files span a checkpoint, and some checkpoints commit none or two.
    BySize,
}

struct Trial {
    disk: ModelDisk,
    rolling: Rolling,
    /// With the system's clock, and so with a thread for the sink's disk.
    is_in_real_time: bool,
    /// Every file that a reader could ever have seen.
    seen: BTreeMap<String, Vec<u8>>,
    /// What has been done to the job, to explain a failure.
    story: String,
}

impl Trial {
    fn new(rolling: Rolling) -> Self {
        let story = format!("{rolling:?}");
        let (disk, seen) = (ModelDisk::default(), BTreeMap::new());
        Self { disk, rolling, is_in_real_time: false, seen, story }
    }

    fn run(&self) -> Result<(), TaskError> {
        let disk = self.disk.restart();
        let sink = FileSink::csv(OUT).on(disk.clone());
        let sink = match self.rolling {
            Rolling::AtEachCheckpoint => sink.roll_on_checkpoint(),
            Rolling::BySize => sink.roll_at_bytes("column_1\n0\n1\n".len() as u64),
        };
        let source = Batches { next: 0, limit: 0, visible: self.sums().len() as i64 };
        let sums =
            Stream::from_source(source, EventTime::given()).key_by(|_| 0).process("sum", Sum);
        let store = Checkpoints::in_store(FolderStore::new(DIR).on(disk)).tolerate_failures(1);
        if self.is_in_real_time {
            let task = sums.sink("files", sink).checkpoints(store).build()?;
            return run_with_checkpoints(task, &self.disk);
        }
        let mut rig: Rig =
            Setup::default().checkpoints(store).try_pipeline(sums.sink("files", sink))?;
        let exit = rig.handle.exit();
        while rig.try_run()?.is_none() {
            let reply = rig.handle.checkpoint();
            rig.until(|rig| {
                // A commit is retried sooner than a file rolls by age, or a checkpoint expires.
                let back_off = rig.clock.until_next_timer().filter(|delay| *delay < ms(10_000));
                rig.clock.advance(back_off.unwrap_or_default());
                reply.is_ready() || exit.is_ready()
            });
        }
        Ok(())
    }

    /// Runs the job into `blow`, and returns whether it got that far.
    fn suffer(&mut self, blow: Blow) -> bool {
        self.disk.set_trap(blow.trap);
        let (result, sprung) = (self.run(), self.disk.sprung());
        self.disk.set_trap(None);
        self.story += &format!("\n{blow:?} at {sprung:?}: {result:?}");
        assert!(
            result.is_ok() || sprung.is_some() && !self.story.contains("panicked"),
            "{}",
            self.story
        );
        self.look();
        blow.power_cut.into_iter().for_each(|loss| self.disk.cut_power(loss));
        self.look();
        sprung.is_some()
    }

    /// Reads the output folder as a consumer would.
    fn look(&mut self) {
        for (name, bytes) in self.disk.files(OUT).into_iter().filter(|(it, _)| !it.starts_with('.'))
        {
            assert_eq!(*self.seen.entry(name).or_insert(bytes.clone()), bytes, "{}", self.story);
        }
        let sums = self.sums();
        assert!(
            sums.iter().zip(0..).all(|(sum, n)| *sum == n * (n + 1) / 2),
            "{sums:?} {}",
            self.story
        );
    }

    fn sums(&self) -> Vec<i64> {
        let rows =
            self.seen.values().flat_map(|file| str::from_utf8(file).unwrap().lines().skip(1));
        rows.map(|row| row.parse().unwrap_or(-1)).collect()
    }

    /// Runs the job to its end, after which all of its output and nothing else must be durable.
    fn finish(mut self) {
        self.run().unwrap_or_else(|error| panic!("{error} {}", self.story));
        self.disk.cut_power(Loss::All);
        self.look();
        assert_eq!(self.sums().len() as i64, RECORDS, "{}", self.story);
        assert_eq!(self.disk.files(OUT), self.seen, "{}", self.story);
    }
}

/// Asks for one checkpoint after another.
fn run_with_checkpoints(mut task: Task, disk: &ModelDisk) -> Result<(), TaskError> {
    let (handle, wakes) = (task.handle(), Wakes::default());
    let mut reply = handle.checkpoint();
    loop {
        if wakes.poll(&mut reply).is_ready() {
            reply = handle.checkpoint();
        }
        match task.step(&wakes.waker())? {
            step if step.report().is_some() => return Ok(()),
            // It is cancelled, since the pauses between its tries at a commit would take real time.
            step if step.is_idle() && disk.sprung().is_some() => return Ok(()),
            step if step.is_idle() => wakes.wait(),
            _ => {}
        }
    }
}

/// Calls `test` with 0, 1 and so on, until it says that a run has no such operation. A quick run
/// takes every seventh.
fn for_each_operation(dirs: &[&'static str], mut test: impl FnMut(&'static str, usize) -> bool) {
    for dir in dirs {
        assert!((0..).step_by(effort(7, 1)).find(|skip| !test(dir, *skip)) > Some(20));
    }
}

fn fail_each_operation(rolling: Rolling) {
    // In a quick run the ways to fail take turns.
    let stride = effort(5, 1);
    for_each_operation(&[DIR, OUT], |dir, skip| {
        blows(dir, skip).skip(skip % stride).step_by(stride).fold(false, |any_struck, blow| {
            let mut trial = Trial::new(rolling);
            let struck = trial.suffer(blow);
            trial.finish();
            any_struck | struck
        })
    });
}

#[test]
fn files_rolled_at_checkpoints_hold_each_record_once_whichever_operation_fails() {
    fail_each_operation(Rolling::AtEachCheckpoint);
}

#[test]
fn files_rolled_by_size_hold_each_record_once_whichever_operation_fails() {
    fail_each_operation(Rolling::BySize);
}

#[test]
fn files_hold_each_record_once_whichever_operation_fails_on_the_thread_of_the_sink() {
    let stride = effort(5, 1);
    for_each_operation(&[OUT], |dir, skip| {
        let blows = blows(dir, skip).skip(skip % stride).step_by(stride);
        blows.fold(false, |any_struck, blow| {
            let mut trial = Trial { is_in_real_time: true, ..Trial::new(Rolling::BySize) };
            let struck = trial.suffer(blow);
            trial.finish();
            any_struck | struck
        })
    });
}

#[test]
fn files_hold_each_record_once_whichever_operation_of_a_recovery_fails_too() {
    // Enough operations in each folder to get past the recovery.
    const RECOVERY: usize = 20;
    let (mut turn, stride) = (0, effort(20, 4));
    for_each_operation(&[DIR, OUT], |dir, skip| {
        let seconds = [DIR, OUT].into_iter().flat_map(|dir| (0..RECOVERY).map(move |it| (dir, it)));
        // To save time each crash is followed by only some of them, and the ways to fail take turns.
        seconds.skip(skip % stride).step_by(stride).fold(
            false,
            |any_struck, (second_dir, second_skip)| {
                turn += 1;
                let deaths = blows(dir, skip).filter(|blow| blow.trap.mishap == Mishap::Death);
                let mut trial = Trial::new(Rolling::BySize);
                // The divisors are prime, so that the two choices do not keep in step with the loops.
                let struck = trial.suffer(deaths.cycle().nth(turn % 17).unwrap());
                trial.suffer(blows(second_dir, second_skip).cycle().nth(turn % 13).unwrap());
                trial.finish();
                any_struck | struck
            },
        )
    });
}
