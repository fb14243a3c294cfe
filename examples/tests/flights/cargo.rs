//! Builds the examples that are run as programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Cargo neither builds examples for a single test nor tells tests where they are.
pub(crate) fn build(example: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo has set these for the test. `ring` watches them, and would be built again each time.
    for (name, _) in std::env::vars_os() {
        let is_of_test =
            |it: &str| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_of_test) {
            cargo.env_remove(name);
        }
    }
    // With `--workspace` the features match those of a full test run, whose build is then reused.
    let build = cargo
        .args(["build", "--workspace", "--example", example, "--message-format=json"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .args(cfg!(feature = "all").then_some("--all-features"))
        .arg("--target-dir")
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap())
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    String::from_utf8_lossy(&build.stdout)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the executable")
}
