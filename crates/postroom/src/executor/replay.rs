//! Records a chain's steps, and takes them again.
//!
//! Invariant: before each step of a replay, every operator has had as many records as in the recorded
//! run, and has the same watermark. Otherwise the replay ends there.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use postroom_mailbox::{ManualClock, Panicked};

use super::{Executor, Tail};
use crate::chain::{Chain, ReadRequest};
use crate::checkpoint::CheckpointId;
use crate::recording::{Entry, Moment, Recording, Start, Step, Stop};
use crate::runtime::{Cue, Digest, InputPhase, Milestone, Player, RecordId, Recorder, Tape};
use crate::sync::lock;

/// A source that is pending in a replay may be waiting for a thread of its own. It gets this many pauses.
const PATIENCE: u32 = 5000;
const PAUSE: Duration = Duration::from_millis(1);

/// How a replay came to differ from its recording.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Difference {
    #[error("some operator has had another number of records, or has another watermark")]
    Digest,
    #[error("source `{0}` gives fewer records than it gave")]
    Input(String),
    #[error("an operator has no room, where it had")]
    NoRoom,
    #[error("a timer of `{0}` fired that is not set now; set it again in `open`, or use a key's")]
    Timer(String),
    #[error("it did not fail, where the recorded run failed in {0}")]
    Ending(String),
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    /// Call it before the chain opens.
    pub(crate) fn record(&mut self, limit: usize) -> Arc<Mutex<Recording>> {
        let recording = Recording::new(self.plan().outline(), self.rt.settings.checkpointed, limit);
        let recording = Arc::new(Mutex::new(recording));
        let recorder = Recorder::new(Arc::clone(&recording), Digest::new(&self.calls));
        self.set_tape(Tape::Recording(recorder));
        recording
    }

    fn set_tape(&mut self, tape: Tape) {
        self.rt.tape = Some(Box::new(tape));
        self.rt.flow.make_repeatable();
    }

    /// Notes a place that a replay can start from, unless a restore would lose work that is under way.
    pub(super) fn note_start(&mut self, checkpoint: Option<CheckpointId>, is_mid_run: bool) {
        let is_steady = |it: &Self| {
            it.is_ready()
                && !it.rt.lifecycle.has(Milestone::Suspending)
                && !it.stages().any(|stage| it.is_ending(stage))
        };
        if self.rt.tape.is_some() && is_steady(self) {
            let time = Moment { now: self.clock().now(), monotonic: self.monotonic() };
            self.rt.note(Step::Start(Start { checkpoint, is_mid_run, time }));
        }
    }

    /// Call it once the operators have closed.
    pub(super) fn note_end(&self) {
        if let Some(Tape::Recording(recorder)) = self.rt.tape.as_deref() {
            let recording = &mut *lock(&recorder.recording);
            (recording.has_ended, recording.failure) = (true, self.operator_failure());
        }
    }

    /// Without the task's name or a file's, which a test need not share.
    fn operator_failure(&self) -> Option<String> {
        let error = self.rt.failure.error()?;
        let record = error.record().map(|it| format!(" on record {}", it.number));
        Some(format!("`{}`{} ({})", error.operator()?, record.unwrap_or_default(), error.cause()))
    }

    /// Opens the chain as it stood at `start`, for the entries that follow that.
    pub(crate) fn open_replay(&mut self, start: Start, entries: VecDeque<Entry>) {
        let is_mid_run = start.is_mid_run;
        self.set_tape(Tape::Replaying(Player { entries, is_mid_run, ..Player::default() }));
        self.rt.plan.resets_watermarks &= !is_mid_run;
        self.open_alone();
        if is_mid_run {
            // The recorded run had yet to hear of this checkpoint, and knew which sources had ended.
            self.barriers.completed = None;
            for stage in self.rt.stages.iter_mut().filter(|it| it.input == InputPhase::Unconfirmed)
            {
                stage.input = InputPhase::Ended;
                stage.timers.quiesce();
            }
        }
        self.release();
        self.resume();
        if is_mid_run {
            self.check_timers();
        }
    }

    fn player(&mut self) -> &mut Player {
        self.rt.player().expect("the chain was opened for a replay")
    }

    /// Takes every step, and checks that the chain ends in `failure`. An error has the step's number.
    pub(crate) fn replay(
        &mut self,
        clock: &ManualClock,
        failure: Option<String>,
    ) -> Result<(), (usize, Difference)> {
        let (mut digest, mut steps) = (Digest::new(&self.calls), 0);
        while let Some(entry) = self.player().entries.pop_front() {
            let (recorded, step) = match entry {
                Entry::Step(recorded, step) => (recorded, step),
                Entry::Firing { stage, .. } => {
                    return Err((steps, Difference::Timer(self.name_of(stage))));
                }
                Entry::Silence(_) => return Err((steps, Difference::Digest)),
            };
            let is_same = digest.take(&self.rt.plan, &self.rt.stages) == recorded;
            if let Step::Close { cleanly } = step {
                // How it ended says more than the digest.
                self.close(cleanly);
                if self.operator_failure() != failure || self.has_failed() != failure.is_some() {
                    return Err((steps, Difference::Ending(failure.unwrap_or_default())));
                }
            }
            if !is_same {
                return Err((steps, Difference::Digest));
            }
            steps += 1;
            self.take_step(step, clock).map_err(|difference| (steps, difference))?;
        }
        Ok(())
    }

    fn name_of(&self, stage: usize) -> String {
        self.plan().stages.get(stage).map(|it| it.name.clone()).unwrap_or_default()
    }

    fn take_step(&mut self, step: Step, clock: &ManualClock) -> Result<(), Difference> {
        match step {
            Step::Start(_) | Step::Call(_) | Step::Close { .. } => {}
            Step::Turn(time) => time.show_on(clock),
            Step::CheckTimers => self.check_timers(),
            Step::Resume => self.resume_all(),
            Step::Read { source, elements, stop } => self.read_again(source, elements, stop)?,
            Step::Barrier(barrier) => _ = self.barrier(barrier),
            Step::PassBarrier => self.advance_barrier(),
            Step::EndSweep => while self.is_sweeping() && self.sweep(true).is_none() {},
            Step::Complete(id) => self.complete(id),
            Step::Abort(id) => self.abort(id),
            Step::EndInput => self.end_input(),
            Step::BeginSuspending => self.begin_suspending(),
            Step::QuiesceTimers => self.quiesce_timers(),
            Step::RefuseChanges => self.refuse_changes(),
        }
        Ok(())
    }

    /// The source may pause in other places than it did, so this may take several reads.
    fn read_again(
        &mut self,
        source: usize,
        elements: Option<u32>,
        stop: Option<Stop>,
    ) -> Result<(), Difference> {
        self.rt.flow.refuel();
        let (mut left, mut pauses) = (elements.unwrap_or(self.rt.flow.budget()), 0);
        while left > 0 && self.is_ready() && !self.player().has_run_out && pauses < PATIENCE {
            let given = self.read_on_cue((source, Cue::Poll), left);
            left = left.saturating_sub(given);
            if given == 0 {
                pauses += 1;
                std::thread::sleep(PAUSE);
            }
        }
        if left > 0 && elements.is_some() {
            let lacks_input = self.is_ready().then(|| Difference::Input(self.name_of(source)));
            return Err(lacks_input.unwrap_or(Difference::NoRoom));
        }
        if let Some(stop) = stop {
            self.read_on_cue((source, Cue::Stop(stop)), 1);
        }
        Ok(())
    }

    /// Returns how many elements the source gave.
    fn read_on_cue(&mut self, cue: (usize, Cue), budget: u32) -> u32 {
        self.player().cue = Some(cue);
        let (before, request) = (self.records_read(), ReadRequest { budget, stopping: false });
        if let Err(panic) =
            Panicked::catch(|| self.chain.read(request, &mut self.tail, &mut self.rt))
        {
            self.blame(panic, None);
        }
        self.rt.failure.set_record(RecordId::NONE);
        (self.records_read() - before) as u32 + std::mem::take(&mut self.player().watermarks)
    }
}
