//! Keeps a task's times, posts its figures, and draws its timeline. It reads the clock twice a turn.

use std::sync::Arc;
use std::time::Duration;

use postroom_mailbox::Clock;

use super::TaskExecutor;
use crate::checkpoint::Aligner;
use crate::event_time::InputId;
use crate::status::{BarrierStatus, CheckpointsStatus, Life, SharedStatus, Timeline, Track, Wait};

/// How often a task that never rests posts its figures.
const POSTING: Duration = Duration::from_millis(10);

/// A step of a turn, as the timeline draws it.
#[derive(Clone, Copy)]
pub(super) enum Span {
    Open,
    Mail(&'static str),
    PausedWork,
    Snapshot,
    Call,
    Input,
    Alignment,
    Close,
}

impl Span {
    /// A figure that shows, before and after the step, whether it had anything to do.
    fn gauge(self, executor: &TaskExecutor) -> u64 {
        match self {
            Self::PausedWork => executor.has_paused_work().into(),
            Self::Snapshot => executor.is_sweeping().into(),
            Self::Input => executor.records_read(),
            Self::Alignment => executor.latest_checkpoint().map_or(0, |id| id.get()),
            Self::Open | Self::Mail(_) | Self::Call | Self::Close => 0,
        }
    }
}

pub(super) struct TaskMetrics {
    pub(super) shared: Arc<SharedStatus>,
    clock: Clock,
    /// When the turn began, or the last one ended.
    mark: Duration,
    wait: Option<Wait>,
    /// Busy, idle and backpressured.
    times: [Duration; 3],
    posted_at: Duration,
    scratch: String,
    timeline: Option<Timeline>,
    /// The task's row, and the end of its last span. It is made in the first turn, since a task
    /// may be renamed until then.
    track: Option<(Track, Duration)>,
    /// The [gauge](Span::gauge) of the current span when it began.
    before: u64,
}

impl TaskMetrics {
    pub(super) fn new(
        executor: &mut TaskExecutor,
        clock: Clock,
        timeline: Option<Timeline>,
    ) -> Self {
        let (status, running) = executor.outline();
        let shared = Arc::new(SharedStatus::new(status, clock.clone(), running));
        let (mark, times, scratch) = (Duration::ZERO, [Duration::ZERO; 3], String::new());
        Self {
            shared,
            clock,
            mark,
            wait: None,
            times,
            posted_at: mark,
            scratch,
            timeline,
            track: None,
            before: 0,
        }
    }

    pub(super) fn begin_turn(&mut self, task: &str) {
        let now = self.clock.monotonic();
        if let Some(timeline) = self.timeline.take() {
            self.track = Some((timeline.track(task), now));
        }
        let wait = self.wait.take().map(|wait| match wait {
            Wait::Input => (1, "idle"),
            Wait::Room => (2, "backpressured"),
        });
        if let Some((index, _)) = wait {
            self.times[index] += now.saturating_sub(self.mark);
        }
        self.draw(wait.map(|(_, name)| name), 0);
        self.mark = now;
        self.shared.set_turn(Some(now));
    }

    #[inline]
    pub(super) fn begin_span(&mut self, span: Span, executor: &TaskExecutor) {
        if self.track.is_some() {
            self.before = span.gauge(executor);
        }
    }

    #[inline]
    pub(super) fn end_span(&mut self, span: Span, executor: &TaskExecutor) {
        if self.track.is_some() {
            let (before, after) = (self.before, span.gauge(executor));
            let name = match span {
                Span::Open => Some("open"),
                Span::Mail(name) => Some(name),
                Span::PausedWork => (before > 0).then_some("timers and paused work"),
                Span::Snapshot => (before + after > 0).then_some("snapshot"),
                Span::Call => Some("call"),
                Span::Input => Some("input"),
                Span::Alignment => (after > before).then_some("barrier"),
                Span::Close => Some("close"),
            };
            self.draw(name, if let Span::Input = span { after - before } else { 0 });
        }
    }

    /// Ends a span of the timeline, which is left out if it has no name.
    fn draw(&mut self, name: Option<&'static str>, records: u64) {
        if let Some((track, start)) = &mut self.track {
            let now = self.clock.monotonic();
            name.into_iter().for_each(|name| track.add(name, *start, now, records));
            *start = now;
        }
    }

    pub(super) fn run_probe(&self) {
        let (mut posted, now) = (self.shared.posted(), self.clock.monotonic());
        posted.status.mailbox_latency = posted.probe.take().map(|at| now.saturating_sub(at));
    }

    /// Returns whether the figures should be [posted](Self::post).
    pub(super) fn end_turn(&mut self, wait: Option<Wait>) -> bool {
        let now = self.clock.monotonic();
        self.times[0] += now.saturating_sub(self.mark);
        (self.mark, self.wait) = (now, wait);
        self.shared.set_turn(None);
        wait.is_some() || now >= self.posted_at + POSTING || !self.clock.is_system()
    }

    pub(super) fn post(
        &mut self,
        life: Life,
        executor: &mut TaskExecutor,
        aligner: &Aligner,
        checkpoints: Option<&CheckpointsStatus>,
    ) {
        let (posted, now) = (&mut *self.shared.posted(), self.mark);
        (self.posted_at, posted.at, posted.wait) = (now, now, self.wait);
        let status = &mut posted.status;
        executor.describe(status, &mut self.scratch, now);
        status.life = life;
        status.restore.take_if(|_| life != Life::Starting);
        [status.busy, status.idle, status.backpressured] = self.times;
        if status.checkpoints.as_ref() != checkpoints {
            status.checkpoints = checkpoints.cloned();
        }
        for input in &mut status.inputs {
            input.owes_barrier = input.lane.is_some_and(|lane| aligner.awaits(InputId::new(lane)));
        }
        let pending = executor.pending_barrier().map(|(id, stage)| (id, Some(stage)));
        status.barrier =
            pending.or(aligner.aligning().map(|id| (id, None))).map(|(id, operator)| {
                let same = status.barrier.as_ref().filter(|barrier| barrier.id == id);
                BarrierStatus { id, operator, waited: same.map_or(now, |barrier| barrier.waited) }
            });
    }
}
