//! The demo of `tcp_sessions`.

#[expect(dead_code, reason = "it has what the tests of flights need too")]
#[path = "flights/support.rs"]
mod support;

use support::{build, text};

#[test]
fn the_demo_joins_each_users_views_across_connections_and_skips_the_bad_one() {
    let output = std::process::Command::new(build("tcp_sessions")).output().unwrap();
    let visit = |line| {
        let visit: serde_json::Value = serde_json::from_str(line).unwrap();
        format!("{} {} {}", visit["user"], visit["landing_page"], visit["views"]).replace('"', "")
    };
    let visits = Vec::from_iter(text(&output.stdout).lines().map(visit));
    assert_eq!(visits, ["u2 /pricing 2", "u1 / 3", "u3 /jobs 1", "u1 /blog 1"]);
    assert!(text(&output.stderr).ends_with("8 lines: 0 late, 1 bad\n"));
}
