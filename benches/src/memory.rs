//! The process's resident memory, where the system tells it.

use std::fs;

/// Runs `work`, and returns the peak during it in MiB. Only Linux gives one.
pub(crate) fn with_peak_mib<T>(work: impl FnOnce() -> T) -> (T, Option<f64>) {
    let reset = fs::write("/proc/self/clear_refs", "5").ok();
    let result = work();
    (result, reset.and_then(|()| peak_mib()))
}

/// The peak since the process started, or since the last [`with_peak_mib`] did.
pub(crate) fn peak_mib() -> Option<f64> {
    Some(kib("/proc/self/status", "VmHWM:")? / 1024.0)
}

/// What the heap and the stacks hold now, to the page. Code that has been paged in is left out.
pub(crate) fn anonymous_bytes() -> Option<f64> {
    Some(kib("/proc/self/smaps_rollup", "Anonymous:")? * 1024.0)
}

fn kib(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB")?.trim().parse().ok())
}
