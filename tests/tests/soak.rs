//! A job that runs for ten minutes must end up holding no more than it did once it was warm.
//!
//! It has a process to itself, since it measures the whole of it.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::time::Duration;

use postroom::{
    BoxError, Checkpoints, Context, EventTime, Job, JobHandle, KeyState, KeyedOperator, Next,
    Route, Session, Source, SourceContext, Stream, Timer,
};
use postroom_io::FileSink;
use postroom_tests::{at, ms};

const SECONDS: usize = 600;
const BURST: i64 = 1_000;
const PAUSE: Duration = Duration::from_millis(10);
/// How many keys are in use at once. Each has [`VISITS`] records, and is never seen again.
const LIVE: i64 = 50_000;
const VISITS: i64 = 4;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Counts up in bursts. A number is its own timestamp.
struct Bursts {
    next: i64,
    due: Duration,
}

impl Source for Bursts {
    type Out = i64;

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        if self.next % BURST == 0 {
            let now = cx.monotonic();
            if now < self.due {
                cx.wake_after(self.due - now);
                return Ok(Next::Pending);
            }
            self.due = now + PAUSE;
        }
        self.next += 1;
        Ok(Next::Record(self.next - 1))
    }
}

fn key(number: &i64) -> i64 {
    number / (LIVE * VISITS) * LIVE + number % LIVE
}

/// Moves two timers with each record, one later and one earlier, and forgets a key at its last.
struct Watchdog;

impl KeyedOperator for Watchdog {
    type Key = String;
    type In = i64;
    type Out = i64;
    type State = (i64, [i64; 2]);

    fn on_record(
        &mut self,
        number: i64,
        state: &mut KeyState<String, Self::State>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        let timers =
            |[event, wall]: [i64; 2]| [Timer::event(at(event)), Timer::processing(at(wall))];
        let mut visits = 1;
        if let Some((before, times)) = state.clear() {
            timers(times).into_iter().for_each(|timer| state.cancel_timer(timer));
            visits += before;
        }
        if visits < VISITS {
            let times = [i64::MAX / 2 - number, (cx.now() + DAY).as_millis()];
            timers(times).into_iter().for_each(|timer| state.set_timer(timer));
            state.set((visits, times));
        }
        cx.emit(number);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        _: &mut KeyState<String, Self::State>,
        _: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        Err(format!("{timer:?} fired").into())
    }
}

fn start(checkpoints: &Path, out: &Path) -> JobHandle {
    let (mut job, out) = (Job::new("soak"), out.to_owned());
    let numbers = job.exchange("count", "watch", Route::by_key(|n| key(n).to_string()));
    job.tasks("count", 1, move |task| {
        let source = Bursts { next: 0, due: Duration::ZERO };
        Ok(Stream::from_source(source, EventTime::of(|n: &i64| at(*n)))
            .send_to(task.output(numbers)))
    });
    job.tasks("watch", 2, move |task| {
        let watched =
            task.input(numbers).key_by(|n| key(n).to_string()).process("watchdog", Watchdog);
        let sessions =
            watched.key_by(|n| key(n).to_string()).window(Session::with_gap(ms(2 * LIVE as u64)));
        let counts = sessions.reduce("sessions", i64::max).map(|session| session.value);
        Ok(counts.sink("out", FileSink::json_lines(&out).roll_on_checkpoint()))
    });
    // Out of step with the samples, so that those meet each phase of a checkpoint.
    job.checkpoints(Checkpoints::in_dir(checkpoints).every(ms(1_300)).retain(2));
    job.spawn().unwrap()
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).unwrap().map(Result::unwrap)
}

/// Each figure's name, and how far in percent its late median may be above its early one.
const FIGURES: [(&str, u64); 6] = [
    ("resident KiB", 10),
    ("threads", 0),
    ("file descriptors", 0),
    ("checkpoint files", 0),
    ("checkpoint KiB", 25),
    ("uncommitted files", 0),
];

fn measure(checkpoints: &Path, out: &Path) -> [u64; FIGURES.len()] {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let status = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    };
    // A file may be deleted once it has been listed.
    let sizes =
        Vec::from_iter(entries(checkpoints).filter_map(|it| Some(it.metadata().ok()?.len())));
    let hidden = entries(out).filter(|file| file.file_name().as_encoded_bytes().starts_with(b"."));
    [
        status("VmRSS:"),
        status("Threads:"),
        entries("/proc/self/fd").count() as u64,
        sizes.len() as u64,
        sizes.iter().sum::<u64>() / 1024,
        hidden.count() as u64,
    ]
}

/// Removes the committed files, as their reader would, and returns how many lines they had.
fn consume(out: &Path) -> usize {
    let committed =
        entries(out).filter(|it| it.file_name().as_encoded_bytes().starts_with(b"part-"));
    let take = |file: fs::DirEntry| {
        let lines = fs::read_to_string(file.path()).unwrap().lines().count();
        fs::remove_file(file.path()).unwrap();
        lines
    };
    committed.map(take).sum()
}

#[test]
#[ignore = "takes ten minutes"]
fn memory_threads_descriptors_and_checkpoints_stay_flat() {
    let [checkpoints, out] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let job = start(checkpoints.path(), out.path());
    let (mut samples, mut sessions) = (Vec::new(), 0);
    for _ in 0..SECONDS {
        let ended = job.exit().wait_timeout(ms(1_000));
        assert!(ended.is_err(), "the job has ended: {ended:?}");
        samples.push(measure(checkpoints.path(), out.path()));
        sessions += consume(out.path());
    }
    let taken = job.checkpoint().wait().unwrap();
    job.suspend();
    let records = job.join().unwrap().records();
    sessions += consume(out.path());
    println!("{records} records, {sessions} sessions, {taken} checkpoints");
    assert!(records > 100 * LIVE as u64, "too few keys came and went to show a leak");
    assert!((records / VISITS as u64).abs_diff(sessions as u64) < 3 * LIVE as u64);

    // Medians, since a checkpoint under way adds to most of these for a moment.
    let fifths = Vec::from_iter(samples.chunks(SECONDS / 5));
    let mut grown = Vec::new();
    for (index, (name, slack)) in FIGURES.into_iter().enumerate() {
        let medians = Vec::from_iter(fifths.iter().map(|samples| {
            let mut values = Vec::from_iter(samples.iter().map(|sample| sample[index]));
            *values.select_nth_unstable(samples.len() / 2).1
        }));
        println!("{name}: {medians:?}");
        if medians[4] * 100 > medians[1] * (100 + slack) {
            grown.push(name);
        }
    }
    assert!(grown.is_empty(), "these have grown: {grown:?}");
}
