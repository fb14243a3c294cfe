//! The process's peak resident memory, where the system tells it.

use std::fs;

/// Runs `work`, and returns the peak during it in MiB. Only Linux gives one.
pub(crate) fn with_peak_mib<T>(work: impl FnOnce() -> T) -> (T, Option<f64>) {
    let reset = fs::write("/proc/self/clear_refs", "5").ok();
    let result = work();
    (result, reset.and_then(|()| peak_mib()))
}

fn peak_mib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}
