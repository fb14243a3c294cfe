//! The cookbook's billing job, as a process that files arrive for.

use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use postroom_tests::PATIENCE;
use serde_json::json;

use crate::support::build;

#[test]
fn the_cookbook_shows_the_whole_program_in_forty_lines() {
    let (_, program) = include_str!("../../billing.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../../docs/cookbook.md").contains(program));
    assert!(program.lines().filter(|line| !line.is_empty()).count() <= 40);
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn millis(time: &str) -> i64 {
    format!("2026-03-{time}:00Z").parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn deliver(folder: &Path, name: &str, calls: &[(u64, &str, u32, &str)]) {
    let line = |&(id, customer, minutes, at)| {
        format!(
            "{}\n",
            json!({"id": id, "customer": customer, "minutes": minutes, "at": millis(at)})
        )
    };
    fs::write(folder.join("calls").join(name), String::from_iter(calls.iter().map(line))).unwrap();
}

#[track_caller]
fn wait_for(folder: &Path, day: &str, expected: &[&str]) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let files =
            fs::read_dir(folder.join(format!("bills/day={day}"))).into_iter().flatten().flatten();
        let shown = files.filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
        let text = String::from_iter(shown.map(|it| fs::read_to_string(it.path()).unwrap()));
        let mut bills = Vec::from_iter(text.lines());
        bills.sort_unstable();
        if bills.len() >= expected.len() || Instant::now() > deadline {
            return assert_eq!(bills, expected);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn calls_are_billed_once_by_their_own_tariff_and_local_day_through_a_kill() {
    let (program, folder) = (build("billing"), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let start = || Running(Command::new(&program).current_dir(folder).spawn().unwrap());
    ["calls", "tariffs"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    let tariffs = [json!(["ada", 10, millis("28T00:00")]), json!(["ada", 20, millis("28T12:00")])];
    fs::write(folder.join("tariffs/march.jsonl"), format!("{}\n{}\n", tariffs[0], tariffs[1]))
        .unwrap();

    // Berlin's 29th starts at 23:00 in UTC, and ends at 22:00, since its clocks go forward.
    let running = start();
    let (noon, last) = ((2, "ada", 2, "28T12:00"), (5, "ada", 8, "29T03:00"));
    let early = [
        (1, "ada", 1, "28T11:59"),
        noon,
        noon,
        (3, "bob", 7, "28T22:59"),
        (4, "ada", 4, "28T23:00"),
    ];
    deliver(folder, "b.jsonl", &[&early[..], &[last]].concat());
    let first = [r#"["2026-03-28","ada",[50,0]]"#, r#"["2026-03-28","bob",[0,7]]"#];
    wait_for(folder, "2026-03-28", &first);
    drop(running);

    let _running = start();
    deliver(
        folder,
        "a.jsonl",
        &[last, (6, "ada", 16, "29T21:59"), (7, "ada", 32, "29T22:00"), (8, "ada", 1, "30T02:00")],
    );
    wait_for(folder, "2026-03-29", &[r#"["2026-03-29","ada",[560,0]]"#]);
    wait_for(folder, "2026-03-28", &first);
}
