//! An operator that logs its hooks, and emits, waits or fails in the ones that a test picks.

use std::fmt::Display;
use std::task::{Poll, ready};

use postroom::{
    Barrier, BoxError, CheckpointNotice, Context, Firing, Operator, RestoreContext, Schedule,
    SnapshotContext, TaskContext,
};

use crate::{Gate, Log};

/// A way to fail. The message is `boom`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Returning an error.
    Error,
    /// Panicking.
    Panic,
}

impl Fault {
    /// Both ways.
    pub const ALL: [Self; 2] = [Self::Error, Self::Panic];

    /// Fails.
    ///
    /// # Errors
    /// Unless it panics.
    pub fn strike<T>(self) -> Result<T, BoxError> {
        match self {
            Self::Error => Err("boom".into()),
            // Skips the panic hook, whose output would bury a real failure's.
            Self::Panic => std::panic::resume_unwind(Box::new("boom")),
        }
    }
}

/// Passes records on, and logs each hook but `poll_ready` as `name.hook`.
#[derive(Debug, Clone)]
pub struct Probe {
    /// The records that it has taken, which are its state.
    pub seen: Vec<i64>,
    log: Log,
    timer: Option<Schedule>,
    emits: Vec<(&'static str, i64)>,
    wait: Option<(&'static str, Gate)>,
    fault: Option<(&'static str, Fault)>,
    name: String,
}

impl Probe {
    /// A probe that only logs.
    pub fn new(name: &str, log: &Log) -> Self {
        let (name, log) = (name.to_owned(), log.clone());
        Self {
            seen: Vec::new(),
            log,
            timer: None,
            emits: Vec::new(),
            wait: None,
            fault: None,
            name,
        }
    }

    /// Sets a timer when it opens.
    pub fn timer(self, schedule: Schedule) -> Self {
        Self { timer: Some(schedule), ..self }
    }

    /// Emits `record` each time that `hook` runs.
    pub fn emits(mut self, hook: &'static str, record: i64) -> Self {
        self.emits.push((hook, record));
        self
    }

    /// Keeps `hook` pending, and out of the log, while `gate` is shut.
    pub fn waits(self, hook: &'static str, gate: &Gate) -> Self {
        Self { wait: Some((hook, gate.clone())), ..self }
    }

    /// Fails in `hook`.
    pub fn fails(self, hook: &'static str, fault: Fault) -> Self {
        Self { fault: Some((hook, fault)), ..self }
    }

    fn note(&self, hook: &str, detail: impl Display) -> Result<(), BoxError> {
        if hook != "poll_ready" {
            self.log.push(format!("{}.{hook} {detail}", self.name).trim_end().to_owned());
        }
        self.fault.filter(|(at, _)| *at == hook).map_or(Ok(()), |(_, fault)| fault.strike())
    }

    fn run(&self, hook: &str, detail: impl Display, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.note(hook, detail)?;
        self.emits.iter().filter(|(at, _)| *at == hook).for_each(|(_, record)| cx.emit(*record));
        Ok(())
    }

    fn poll(&self, hook: &str, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        if let Some((_, gate)) = self.wait.as_ref().filter(|(at, _)| *at == hook) {
            ready!(gate.poll(cx.waker()))?;
        }
        Poll::Ready(self.run(hook, "", cx))
    }
}

impl Operator for Probe {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, record: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.run("on_record", record, cx)?;
        self.seen.push(record);
        cx.emit(record);
        Ok(())
    }

    fn open(&mut self, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.timer.map(|schedule| cx.set_timer(schedule, 0)).transpose()?;
        self.run("open", "", cx)
    }

    fn on_watermark(&mut self, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.run("on_watermark", cx.watermark(), cx)
    }

    fn on_idleness(&mut self, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.run("on_idleness", cx.is_idle(), cx)
    }

    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.run("on_timer", timer.time(), cx)
    }

    fn poll_ready(&mut self, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        self.poll("poll_ready", cx)
    }

    fn before_barrier(&mut self, _: &Barrier, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        self.poll("before_barrier", cx)
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext) -> Result<(), BoxError> {
        self.note("snapshot", format_args!("{:?}", self.seen))?;
        Ok(cx.save("seen", &self.seen)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext) -> Result<(), BoxError> {
        self.seen = cx.load("seen")?.ok_or("nothing was saved")?;
        self.note("restore", format_args!("{:?}", self.seen))
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext,
    ) -> Result<(), BoxError> {
        self.note("checkpoint_complete", notice.id())
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext,
    ) -> Result<(), BoxError> {
        self.note("checkpoint_aborted", notice.id())
    }

    fn end_input(&mut self, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        self.poll("end_input", cx)
    }

    fn finish(&mut self, cx: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        self.poll("finish", cx)
    }

    fn close(&mut self, _: &mut TaskContext) -> Result<(), BoxError> {
        self.note("close", "")
    }
}
