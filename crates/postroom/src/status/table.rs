//! A status as text for people.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use humantime::format_rfc3339_millis;
use postroom_mailbox::Timestamp;

use super::{
    CheckpointStatus, CheckpointsStatus, InputStatus, JobStatus, OperatorStatus, RestoreStatus,
    TaskStatus,
};

/// Escapes control characters, so that a user's text stays on one line and has no terminal codes.
fn escaped(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", escaped(name))
}

/// A timestamp as a date if it lies between 1973 and 9892, and otherwise as it is.
pub(crate) fn date(time: Timestamp) -> String {
    match u64::try_from(time.as_millis()) {
        Ok(millis @ 100_000_000_000..250_000_000_000_000) => {
            format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis)).to_string()
        }
        _ => time.to_string(),
    }
}

fn cell(value: Option<impl fmt::Display>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

fn duration_cell(duration: Option<Duration>) -> String {
    cell(duration.map(|duration| format!("{duration:.1?}")))
}

fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows = Vec::from_iter([header.map(str::to_owned)].into_iter().chain(rows));
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(80));
    for row in &rows {
        write!(f, "  {:<1$}", row[0], widths[0])?;
        row.iter()
            .zip(widths)
            .skip(1)
            .try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        writeln!(f)?;
    }
    Ok(())
}

fn input_row(input: &InputStatus) -> [String; 5] {
    let state = format!("{:?}", input.state).to_lowercase();
    let watermark = cell(input.watermark.map(date));
    [
        escaped(&input.name),
        state,
        watermark,
        duration_cell(Some(input.unchanged_for)),
        cell(input.queued),
    ]
}

fn operator_row(it: &OperatorStatus) -> [String; 8] {
    let count = |count: usize| cell(Some(count).filter(|count| *count > 0));
    [
        escaped(&it.name),
        it.records.to_string(),
        cell(it.watermark.map(date)),
        count(it.keys),
        count(it.event_timers + it.processing_timers),
        count(it.queued),
        count(it.uncommitted),
        duration_cell(it.blocked_for),
    ]
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records_in, records_out, late_records, bad_records, records_ahead, .. } = self;
        let Self { busy, idle, backpressured, .. } = self;
        writeln!(f, "task {}: {}", quoted(&self.name), format!("{:?}", self.life).to_lowercase())?;
        self.failure
            .iter()
            .try_for_each(|failure| writeln!(f, "  failure: {}", escaped(failure)))?;
        match &self.stall {
            Some(stall) if stall.task == self.name => {
                writeln!(f, "  stall: {}", stall.explanation)?
            }
            Some(elsewhere) => writeln!(f, "  stall: {elsewhere}")?,
            None => {}
        }
        self.restore.iter().try_for_each(|it| restore(f, it))?;
        writeln!(
            f,
            "  records: {records_in} in, {records_out} out, {late_records} late, {bad_records} bad, {records_ahead} ahead"
        )?;
        writeln!(
            f,
            "  time: {busy:.1?} busy, {idle:.1?} idle, {backpressured:.1?} backpressured; mailbox latency {}",
            duration_cell(self.mailbox_latency)
        )?;
        self.checkpoints.iter().try_for_each(|it| checkpoints(f, it))?;
        table(
            f,
            ["input", "state", "watermark", "unchanged", "queued"],
            self.inputs.iter().map(input_row),
        )?;
        let header = [
            "operator",
            "records",
            "watermark",
            "keys",
            "timers",
            "queued",
            "uncommitted",
            "blocked",
        ];
        table(f, header, self.operators.iter().map(operator_row))
    }
}

fn restore(f: &mut fmt::Formatter<'_>, restore: &RestoreStatus) -> fmt::Result {
    let RestoreStatus { checkpoint, read, size } = *restore;
    let percent = (100 * u128::from(read)).checked_div(size.into()).unwrap_or(100);
    writeln!(f, "  restoring checkpoint {checkpoint}: {read} of {size} bytes, {percent}%")
}

fn checkpoints(f: &mut fmt::Formatter<'_>, all: &CheckpointsStatus) -> fmt::Result {
    writeln!(f, "  checkpoints: {} complete, {} failed", all.completed, all.failed)?;
    if let Some(CheckpointStatus { id, size, written, reserve, capture, write, publish }) = all.last
    {
        writeln!(
            f,
            "  checkpoint {id}: {size} bytes, {written} written; reserve {reserve:.1?}, capture {capture:.1?}, write {write:.1?}, publish {publish:.1?}"
        )?;
    }
    all.last_failure
        .iter()
        .try_for_each(|it| writeln!(f, "  last failed checkpoint: {}", escaped(it)))
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "job {}: {} restarts", quoted(&self.name), self.restarts)?;
        self.last_failure
            .iter()
            .try_for_each(|it| writeln!(f, "  last failure: {}", escaped(it)))?;
        self.stall.iter().try_for_each(|stall| writeln!(f, "  stall: {stall}"))?;
        self.checkpoints.iter().try_for_each(|it| checkpoints(f, it))?;
        self.tasks.iter().try_for_each(|task| write!(f, "\n{task}"))
    }
}
