//! What the workloads with checkpoints share: their folder, and the sink that times them.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::task::Poll;
use std::time::{Duration, Instant};

use postroom::{
    BoxError, CheckpointId, CheckpointNotice, Checkpoints, Context, Operator, SnapshotContext,
    TaskContext,
};
use tempfile::TempDir;

use crate::checksum::Checksum;
use crate::events::Row;

/// A folder beside the executable, since the system's temporary one may be in memory.
pub(super) fn folder() -> io::Result<TempDir> {
    tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))
}

/// A checkpoint each second, or back to back if they take longer.
pub(super) fn every_second(dir: &Path) -> Checkpoints {
    Checkpoints::in_dir(dir).every(Duration::from_secs(1)).min_pause(Duration::ZERO)
}

pub(super) fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// What the sink saw between the end of the prefill and the end of the input.
#[derive(Clone, Copy, Default)]
pub(super) struct Pass {
    pub(super) checksum: Checksum,
    pub(super) elapsed: Duration,
    pub(super) longest_gap: Duration,
    /// Those that both began and completed on the clock.
    pub(super) checkpoints: u32,
    pub(super) time_in_checkpoints: Duration,
    first_and_last: Option<(CheckpointId, CheckpointId)>,
}

impl Pass {
    /// Whether it is one of the [`checkpoints`](Self::checkpoints).
    pub(super) fn has_checkpoint(&self, id: CheckpointId) -> bool {
        self.first_and_last.is_some_and(|(first, last)| (first..=last).contains(&id))
    }

    /// Events a second, if it had `n`.
    pub(super) fn rate(&self, n: u64) -> f64 {
        (n as f64 / self.elapsed.as_secs_f64()).round()
    }
}

/// Leaves out the prefill. With `GAPS` it reads the clock at every record.
pub(super) struct Stopwatch<const GAPS: bool> {
    prefill: u64,
    started: Instant,
    last_record: Instant,
    barrier: Option<(CheckpointId, Instant)>,
    pass: Pass,
    result: mpsc::Sender<Pass>,
}

impl<const GAPS: bool> Stopwatch<GAPS> {
    pub(super) fn new(prefill: u64) -> (Self, mpsc::Receiver<Pass>) {
        let ((result, passes), now, pass) = (mpsc::channel(), Instant::now(), Pass::default());
        (Self { prefill, started: now, last_record: now, barrier: None, pass, result }, passes)
    }
}

impl<const GAPS: bool> Operator for Stopwatch<GAPS> {
    type In = Row;
    type Out = Infallible;

    #[inline]
    fn on_record(&mut self, row: Row, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        if self.prefill > 0 {
            self.prefill -= 1;
            if self.prefill == 0 {
                (self.started, self.last_record) = (Instant::now(), Instant::now());
            }
            return Ok(());
        }
        if GAPS {
            let now = Instant::now();
            self.pass.longest_gap = self.pass.longest_gap.max(now - self.last_record);
            self.last_record = now;
        }
        self.pass.checksum.add(row);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.barrier = (self.prefill == 0).then(|| (cx.id(), Instant::now()));
        Ok(())
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        if let Some((_, began)) = self.barrier.take_if(|(id, _)| *id == notice.id()) {
            self.pass.checkpoints += 1;
            self.pass.first_and_last.get_or_insert((notice.id(), notice.id())).1 = notice.id();
            self.pass.time_in_checkpoints += began.elapsed();
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Context<'_, Infallible>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(self.result.send(Pass { elapsed: self.started.elapsed(), ..self.pass })?))
    }
}
