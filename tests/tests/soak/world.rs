//! The programs around the job: those that write its input, and one that takes its output away.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use postroom::Timestamp;
use postroom_tests::at;
use tempfile::TempDir;

use crate::billing::{Bill, Call, Tariff};
use crate::figures::walk;

pub(crate) const STEP: Duration = Duration::from_secs(30 * 60);
pub(crate) const STEPS_A_DAY: u64 = 48;
const STEPS_A_LOG: u64 = 4;
/// For how many steps a file of tariffs or bills stays.
const KEPT: u64 = 6;
const CALLS_A_STEP: u64 = 80;
/// So many customers call in each step. Half of them are new, and half never call again.
const CUSTOMERS: u64 = 40;
/// Numbers start here, so that their encodings do not grow longer.
const FIRST: u64 = 1_000_000_000;

pub(crate) fn time_of(step: u64) -> Timestamp {
    at(1_800_000_000_000) + STEP * step as u32
}

pub(crate) fn step_of(time: Timestamp) -> u64 {
    time.duration_since(time_of(0)).as_secs() / STEP.as_secs()
}

fn line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap() + "\n"
}

pub(crate) struct World {
    root: TempDir,
    cents_due: u64,
    cents_billed: u64,
}

impl World {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["logs", "tariffs", "bills"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        File::create(root.path().join("logs/calls.log")).unwrap();
        Self { root, cents_due: 0, cents_billed: 0 }
    }

    pub(crate) fn root(&self) -> &Path {
        self.root.path()
    }

    pub(crate) fn write(&mut self, step: u64) {
        let (start, cents) = (time_of(step), 1 + step % 7);
        let customer = |n| format!("c{}", FIRST + step * CUSTOMERS / 2 + n % CUSTOMERS);
        let tariff = |n| {
            line(&Tariff { customer: customer(n), cents, at: start, ends_step: n == CUSTOMERS - 1 })
        };
        self.deliver_tariffs(step, &String::from_iter((0..CUSTOMERS).map(tariff)));

        let call = |n: u64| {
            let (id, at) = (FIRST + step * CALLS_A_STEP + n, start + Duration::from_secs(n));
            let call = Call { id, customer: customer(n), at, ends_step: n == CALLS_A_STEP - 1 };
            line(&call).repeat(if n.is_multiple_of(10) { 2 } else { 1 })
        };
        self.log_calls(step, &String::from_iter((0..CALLS_A_STEP).map(call)));
        self.cents_due += cents * CALLS_A_STEP;
    }

    fn deliver_tariffs(&self, step: u64, lines: &str) {
        let path = |step| self.root().join(format!("tariffs/{step:06}.json"));
        fs::write(path(step).with_extension("tmp"), lines).unwrap();
        fs::rename(path(step).with_extension("tmp"), path(step)).unwrap();
        step.checked_sub(KEPT).into_iter().for_each(|old| fs::remove_file(path(old)).unwrap());
    }

    /// Rotates as logrotate does, and keeps three old logs.
    fn log_calls(&self, step: u64, lines: &str) {
        let path = |suffix| self.root().join(format!("logs/calls.log{suffix}"));
        if step > 0 && step.is_multiple_of(STEPS_A_LOG) {
            for (from, to) in [(".2", ".3"), (".1", ".2"), ("", ".1")] {
                if path(from).exists() {
                    fs::rename(path(from), path(to)).unwrap();
                }
            }
        }
        let mut log = File::options().create(true).append(true).open(path("")).unwrap();
        log.write_all(lines.as_bytes()).unwrap();
    }

    pub(crate) fn take_old_bills(&mut self, step: u64) {
        // A bill is written a few steps after the one that it is filed under.
        let Some(old) = step.checked_sub(2 * KEPT) else { return };
        let partition = self.root().join(format!("bills/step={old}"));
        self.take_bills(&partition);
        // Whatever the sink has left there stays, and is counted.
        drop(fs::remove_dir(partition));
    }

    fn take_bills(&mut self, folder: &Path) {
        let is_committed =
            |it: &PathBuf| it.file_name().unwrap().as_encoded_bytes().starts_with(b"part-");
        for file in walk(folder).into_iter().filter(is_committed) {
            let cents = |line: &str| serde_json::from_str::<Bill>(line).unwrap().cents;
            self.cents_billed += fs::read_to_string(&file).unwrap().lines().map(cents).sum::<u64>();
            fs::remove_file(file).unwrap();
        }
    }

    /// A job that lost its state, or did nothing, would level off too.
    pub(crate) fn check_bills(&mut self) {
        self.take_bills(&self.root().join("bills"));
        assert_eq!(self.cents_billed, self.cents_due);
    }
}
