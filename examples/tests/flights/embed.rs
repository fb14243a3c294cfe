//! The `embed` engine.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use postroom_tests::effort;

use crate::support::{build, text};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("embed"));

fn embed(args: &[&str]) -> Output {
    Command::new(&*PROGRAM).args(args).output().unwrap()
}

/// The default plan, worked out without postroom. A gap of over 15 ticks ends a total.
fn expected() -> String {
    let mut bursts = HashMap::<u32, Vec<(u64, u64)>>::new();
    for tick in 0..100 {
        let mut random = fastrand::Rng::with_seed(tick);
        for (sensor, value) in
            (0..100).map(|_| (random.u32(..1000), random.u64(..100))).filter(|it| it.1 >= 20)
        {
            let bursts = bursts.entry(sensor).or_default();
            let so_far =
                bursts.pop_if(|(_, last)| tick - *last <= 15).map_or(0, |(total, _)| total);
            bursts.push((so_far + 3 * value, tick));
        }
    }
    let totals = bursts.values().flatten().map(|(total, _)| *total).filter(|total| *total >= 600);
    format!("committed {} rows that add up to {}\n", totals.clone().count(), totals.sum::<u64>())
}

#[test]
fn the_results_are_the_same_on_any_number_of_tasks_and_after_any_crash() {
    // At 90, a checkpoint is stored and the tasks have not heard.
    let cases = [("1", "100"), ("64", "57"), ("128", "3"), ("7", "90")];
    for (tasks, crash_at) in cases.into_iter().step_by(effort(3, 1)) {
        let output = embed(&["--tasks", tasks, "--crash-at", crash_at]);
        let stdout = text(&output.stdout);
        assert!(stdout.contains(&expected()), "{}: {stdout}{}", expected(), text(&output.stderr));
        assert_eq!(stdout.starts_with("crashed"), crash_at != "100");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn timers_snapshots_and_commits_start_no_thread() {
    assert!(text(&embed(&[]).stdout).ends_with("threads in this process: 1\n"));
}

#[test]
fn a_plan_with_an_unknown_step_is_refused_with_the_steps_that_there_are() {
    let plan = tempfile::NamedTempFile::new().unwrap();
    fs::write(&plan, r#"[{"at_most": 3}]"#).unwrap();
    let output = embed(&[plan.path().to_str().unwrap()]);
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("`at_most`, expected one of `at_least`"));
}
