//! Runs a source as the head of a chain.

use std::convert::Infallible;
use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::{NewInput, Next, Outflow, Reader, Source, SourceContext, TimestampAssigner};
use crate::chain::{Read, ReadRequest};
use crate::checkpoint::CheckpointNotice;
use crate::event_time::{EventTime, InputId, Splits, TimeOf, TimeSignal, Watermarks};
use crate::operator::{Context, Introspect, Operator, Private, TaskContext};
use crate::recording::Stop;
use crate::runtime::{Cue, Downstream, StagePlan, UsageError};
use crate::state::{RestoreContext, SnapshotContext};
use crate::status::{InputState, Inputs};

const SPLITS: &str = "postroom.splits";

pub(crate) struct SourceReader<S, F> {
    source: S,
    time_of: F,
    assigner: TimestampAssigner,
    splits: Splits,
    /// The source has been polled since the last check for silence, and was not only fetching.
    was_polled: bool,
    has_ended: bool,
}

impl<S, F> SourceReader<S, F> {
    pub(crate) fn new(source: S, EventTime { time_of, strategy }: EventTime<F>) -> Self {
        let assigner = TimestampAssigner::new(Watermarks::of_splits(strategy));
        Self {
            source,
            time_of,
            assigner,
            splits: Splits::new(),
            was_polled: true,
            has_ended: false,
        }
    }

    #[inline(never)]
    fn pass_record<T>(
        &mut self,
        record: (T, Option<Timestamp>),
        out: &mut Outflow<'_, impl Downstream<T>>,
    ) {
        self.splits.before_answer(|signal| out.context().originate(signal));
        self.assigner.pass_record(self.splits.selected, record, out);
        self.splits.after_answer(&mut self.assigner.watermarks, |it| out.context().originate(it));
    }

    /// Returns `None` if the source is to be polled, as it always is but in a replay.
    #[cold]
    fn follow_cue<T>(&mut self, cx: &mut Context<'_, T>) -> Option<Read> {
        match cx.task.rt.cue(cx.task.stage) {
            Cue::Poll => None,
            Cue::Wait => Some(Read::CaughtUp),
            Cue::Stop(Stop::Idle) => self.take_answer(Next::Idle, cx),
            Cue::Stop(Stop::End) => self.take_answer(Next::End, cx),
        }
    }

    /// Takes an answer that is not a record. Returns `None` if reading may go on.
    #[inline(never)]
    fn on_answer<T>(&mut self, answer: Next<T>, cx: &mut Context<'_, T>) -> Option<Read> {
        let answer = if cx.task.rt.tape.is_some() { noted(answer, &mut cx.task) } else { answer };
        self.take_answer(answer, cx)
    }

    #[inline(always)]
    fn take_answer<T>(&mut self, answer: Next<T>, cx: &mut Context<'_, T>) -> Option<Read> {
        self.splits.before_answer(|signal| cx.originate(signal));
        let read = match answer {
            Next::Watermark(time) => {
                self.assigner.signal(self.splits.selected, TimeSignal::Watermark(time), cx);
                None
            }
            Next::Idle => {
                self.assigner.go_idle(cx);
                Some(Read::CaughtUp)
            }
            Next::Pending => Some(Read::CaughtUp),
            Next::Fetching if self.assigner.has_only_paused(&self.splits) => Some(Read::CaughtUp),
            Next::Fetching => Some(Read::Fetching),
            // Its splits end with it, and not one by one, which would make it idle first.
            Next::End => {
                if cx.task.state().gates.was_cut_off() {
                    cx.task.rt.fail(Some(cx.task.stage), UsageError::BroadcastNotEndless);
                }
                cx.task.state_mut().has_run_out = true;
                self.splits.keep_open();
                // It will be silent until the next run, which the records would otherwise all wait for.
                let may_idle = self.assigner.watermarks.strategy().times_out();
                if may_idle && cx.task.state().role.is_table && cx.ends_only_this_run() {
                    self.assigner.go_idle(cx);
                }
                return Some(if cx.ends_only_this_run() { Read::Interrupted } else { Read::Ended });
            }
            Next::Record(_) | Next::RecordAt(..) => unreachable!("a record is no other answer"),
        };
        self.splits.after_answer(&mut self.assigner.watermarks, |signal| cx.originate(signal));
        read
    }
}

impl<S: Source, F> SourceReader<S, F> {
    /// Polls once, and drops the record if that gives one.
    #[cold]
    fn skip(
        &mut self,
        number: u64,
        out: &mut Outflow<'_, impl Downstream<S::Out>>,
    ) -> Result<Read, BoxError> {
        let task = TaskContext { rt: out.rt, stage: out.stage };
        let cx =
            &mut SourceContext { task, splits: &mut self.splits, assigner: &mut self.assigner };
        let answer = self.source.poll_next(cx)?;
        if let Next::Record(_) | Next::RecordAt(..) = answer {
            tracing::warn!(
                source = cx.name(),
                number,
                position = self.source.last_position(),
                "a record is skipped"
            );
            cx.count_bad_record();
            out.count_records(1);
            self.on_answer(Next::Pending, &mut out.context());
            return Ok(Read::More);
        }
        Ok(self.on_answer(answer, &mut out.context()).unwrap_or(Read::More))
    }
}

/// Notes an answer in a recording. In a replay, the source is idle or ends only where it was or did.
#[cold]
fn noted<T>(answer: Next<T>, TaskContext { rt, stage }: &mut TaskContext<'_>) -> Next<T> {
    let stop = match answer {
        Next::Idle => Stop::Idle,
        Next::End => Stop::End,
        Next::Watermark(_) => {
            rt.note_watermark();
            return answer;
        }
        _ => return answer,
    };
    if rt.note_stop(*stage, stop) { answer } else { Next::Pending }
}

/// Fails a source that gives records in one of several tasks, without having asked which are its own.
fn check_sharing(TaskContext { rt, stage }: &TaskContext<'_>) -> Result<(), UsageError> {
    let tasks = rt.settings.share.count();
    let is_fine = tasks == 1 || rt.stages[*stage].read_in_this_run == 0 || rt.knows_share(*stage);
    if is_fine { Ok(()) } else { Err(UsageError::SourceNotShared(tasks)) }
}

impl<S: Source, F: TimeOf<S::Out>> Reader for SourceReader<S, F> {
    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        mut out: Outflow<'_, impl Downstream<S::Out>>,
    ) -> Result<Read, BoxError> {
        // A source is not polled past its end.
        let has_run_out = out.rt.stages[out.stage].has_run_out;
        if request.stopping || has_run_out && out.context().ends_only_this_run() {
            return Ok(Read::Interrupted);
        } else if has_run_out {
            return Ok(Read::Ended);
        }
        if out.rt.tape.is_some()
            && let Some(read) = self.follow_cue(&mut out.lend().context())
        {
            return Ok(read);
        }
        self.assigner.begin_run();
        let (state, skips) = (&out.rt.stages[out.stage], &out.rt.plan.stages[out.stage].skips);
        let next = state.progress.records_read + 1;
        let until_skip = skips.range(next..).next().map_or(u64::MAX, |skip| skip - next);
        if until_skip == 0 {
            return self.skip(next, &mut out.lend());
        }
        out.rt.flow.begin_read(request.budget.min(until_skip.try_into().unwrap_or(u32::MAX)));
        let first = out.rt.failure.record();
        let read = loop {
            let task = TaskContext { rt: out.rt, stage: out.stage };
            let cx =
                &mut SourceContext { task, splits: &mut self.splits, assigner: &mut self.assigner };
            let (record, given) = match self.source.poll_next(cx)? {
                Next::Record(record) => (record, None),
                Next::RecordAt(record, time) => (record, Some(time)),
                other => {
                    std::hint::cold_path();
                    if let Some(read) = self.on_answer(other, &mut out.context()) {
                        break read;
                    }
                    if out.rt.flow.end_element() {
                        break Read::More;
                    }
                    continue;
                }
            };
            out.rt.failure.next_record();
            if let Some(record) =
                self.assigner.try_pass_record(record, &self.time_of, given, &mut out)
            {
                std::hint::cold_path();
                self.pass_record(record, &mut out.lend());
            }
            if out.rt.flow.end_element() {
                break Read::More;
            }
        };
        out.count_records(out.rt.failure.record().since(first));
        if !out.rt.flow.has_positions() && self.source.last_position().is_some() {
            out.rt.flow.note_positions();
        }
        self.was_polled |= !matches!(read, Read::Fetching);
        if out.rt.settings.checks_sharing {
            check_sharing(&out.context())?;
        }
        Ok(read)
    }

    fn assigner(&mut self) -> &mut TimestampAssigner {
        &mut self.assigner
    }

    fn confirm_end(&mut self, stopping: bool, task: TaskContext<'_>) -> Result<Read, BoxError> {
        let cx =
            &mut SourceContext { task, splits: &mut self.splits, assigner: &mut self.assigner };
        let answer = match cx.task.rt.cue(cx.task.stage) {
            Cue::Poll if stopping => noted(Next::End, cx),
            Cue::Poll => noted(self.source.poll_next(cx)?, cx),
            Cue::Wait => Next::Pending,
            Cue::Stop(Stop::Idle) => Next::Idle,
            Cue::Stop(Stop::End) => Next::End,
        };
        let read = match answer {
            Next::Record(_) | Next::RecordAt(..) => {
                return Err(NewInput::new(self.source.last_position(), cx).into());
            }
            Next::Watermark(_) => Read::More,
            Next::Idle | Next::Pending | Next::Fetching => Read::CaughtUp,
            Next::End => Read::Ended,
        };
        self.splits.before_answer(drop);
        self.splits.after_answer(&mut self.assigner.watermarks, drop);
        Ok(read)
    }
}

impl<S: Source, F: TimeOf<S::Out>> Operator for SourceReader<S, F> {
    type In = Infallible;
    type Out = S::Out;

    fn on_record(
        &mut self,
        record: Infallible,
        _: &mut Context<'_, S::Out>,
    ) -> Result<(), BoxError> {
        match record {}
    }

    fn open(&mut self, cx: &mut Context<'_, S::Out>) -> Result<(), BoxError> {
        self.has_ended = cx.has_input_ended();
        if self.source.may_block(Private) {
            cx.task.rt.flow.note_may_block();
        }
        self.assigner.open(Vec::new(), &mut cx.task)?;
        let task = TaskContext { rt: cx.task.rt, stage: cx.task.stage };
        let (splits, assigner) = (&mut self.splits, &mut self.assigner);
        self.source.open(&mut SourceContext { task, splits, assigner })?;
        self.splits.close_unclaimed(&mut self.assigner.watermarks);
        self.splits.before_answer(|signal| cx.originate(signal));
        self.assigner.end_saved_silence(cx);
        self.on_answer(Next::Pending, cx);
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: &Firing<u64>,
        cx: &mut Context<'_, S::Out>,
    ) -> Result<(), BoxError> {
        if self.assigner.on_timer(
            timer,
            |split| !self.was_polled || self.splits.has_backlog(split),
            cx,
        ) {
            self.was_polled = false;
            Ok(())
        } else {
            self.source.on_timer(timer, &mut cx.task)
        }
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.assigner.snapshot(cx)?;
        if !self.splits.names.is_empty() {
            cx.save_reserved(SPLITS, &self.splits.names)?;
        }
        self.source.snapshot(cx)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.assigner.restore(cx)?;
        if cx.is_rescaled() {
            cx.claim(SPLITS);
        }
        self.splits.restore(cx.load(SPLITS)?.unwrap_or_default(), &self.assigner.watermarks);
        self.source.restore(cx)
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        // A source would acknowledge its input, or move a live consumer group's offsets back.
        if cx.rt.player().is_some() {
            return Ok(());
        }
        self.source.checkpoint_complete(notice, cx)
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.source.checkpoint_aborted(notice, cx)
    }

    fn introspect(&self) -> Option<&dyn Introspect> {
        Some(self)
    }

    fn end_input(&mut self, cx: &mut Context<'_, S::Out>) -> Poll<Result<(), BoxError>> {
        self.has_ended = true;
        self.assigner.end_input(cx);
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.source.close(cx)
    }
}

impl<S: Source, F> Introspect for SourceReader<S, F> {
    fn list_inputs(&self, StagePlan { name, .. }: &StagePlan, inputs: &mut Inputs<'_>) {
        if self.splits.names.is_empty() {
            let (state, watermark) = self.assigner.figures(self.splits.selected);
            // A source that has closed all its splits may open others.
            let waits = state == InputState::Ended && !self.has_ended;
            inputs.add(
                format_args!("{name}"),
                if waits { (InputState::Idle, Timestamp::MIN) } else { (state, watermark) },
                None,
            );
        }
        for (index, split) in &self.splits.names {
            inputs.add(
                format_args!("{name}[{split}]"),
                self.assigner.figures(InputId::new(*index)),
                None,
            );
        }
    }

    fn source_position(&self) -> Option<String> {
        self.source.last_position()
    }
}
