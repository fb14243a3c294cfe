//! What each kind of mail does.

use std::sync::Arc;

use super::{Loop, Phase};
use crate::task::{Mail, TaskCommand, TaskEvent};

impl Loop {
    pub(super) fn run(&mut self, mail: Mail) {
        let in_job = self.snapshots.member().is_some();
        match mail {
            Mail::Probe => self.metrics.run_probe(),
            Mail::Timers => self.executor.check_timers(),
            Mail::Call(call) => self.executor.call(call),
            Mail::Checkpoint(savepoint, requester) => self.snapshots.request(savepoint, requester),
            Mail::Command(command) => self.run_command(command),
            Mail::Barrier(_) | Mail::Complete(_) | Mail::Abort(_)
                if !in_job && !self.snapshots.check_host_may_lead(&mut self.executor) => {}
            Mail::Barrier(_) | Mail::Abort(_)
                if !in_job && matches!(self.phase, Phase::LastSnapshot(_)) => {}
            Mail::Barrier(barrier) => {
                if let Some(older) = self.next_barrier.take_if(|older| older.id() < barrier.id()) {
                    self.executor.abort(older.id());
                }
                self.next_barrier.get_or_insert(barrier);
                self.begin_next_barrier();
            }
            Mail::Complete(id) => {
                self.executor.complete(id);
                self.snapshots.member().into_iter().for_each(|member| member.complete(id));
            }
            Mail::Abort(id) => {
                let alignment = self.aligner.cancel(id);
                self.align(alignment);
                self.executor.abort(id);
            }
            Mail::Stop(outcome) => self.stop(outcome),
        }
    }

    fn run_command(&mut self, command: TaskCommand) {
        if let TaskCommand::Expect(barrier) = &command
            && self.executor.latest_checkpoint() < Some(barrier.id())
        {
            self.executor.rt.flow.expect_barrier();
        }
        match (command, self.snapshots.member()) {
            (TaskCommand::Open(survey), Some(member)) => {
                let report = Arc::clone(&member.report);
                self.executor.open(survey);
                if self.end_restore() && !self.executor.has_failed() {
                    report(TaskEvent::Opened);
                }
            }
            (TaskCommand::Start, _) => self.start(),
            (TaskCommand::OpenGate(gate), _) => self.open_gate(gate),
            (TaskCommand::Expect(barrier), Some(member)) if barrier.is_last() => {
                member.expect_last(barrier)
            }
            (TaskCommand::Expect(barrier), _) => {
                let alignment = self.aligner.expect(barrier);
                self.align(alignment);
            }
            (TaskCommand::Conclude(outcome), Some(member)) => {
                member.conclude(outcome, &mut self.executor)
            }
            (TaskCommand::Open(_) | TaskCommand::Conclude(_), None) => {
                unreachable!("only a job gives orders")
            }
        }
    }

    pub(super) fn begin_next_barrier(&mut self) {
        if let Some(barrier) = self.next_barrier.take_if(|_| !self.executor.is_sweeping()) {
            let alignment = self.aligner.skip_to(barrier.id());
            self.align(alignment);
            self.snapshots.begin(barrier, &mut self.executor);
        }
    }
}
